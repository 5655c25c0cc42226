// Prints samples of the constraints of packet.smt2 as CSV. See audit_verilator.sh.
class Packet;
  rand bit write;
  rand bit [7:0] length;
  constraint legal { length inside {[1:16]}; !write -> length == 1; }
endclass

module packet_tb;
  Packet packet = new;
  initial begin
    $display("write,length");
    repeat (2000) if (packet.randomize() == 1) $display("%0d,%0d", packet.write, packet.length);
    $finish;
  end
endmodule

<?xml version='1.0' encoding='utf-8'?>
<testsuites name="samplercheck gate" time="6.662" tests="1" failures="0" errors="0">
  <testsuite name="samplercheck gate" time="6.662" tests="1" failures="0" errors="0">
    <testcase classname="sts" name="features.cnf" time="2.453">
      <system-out>the increase in the output distance is at most 0.2 (0.00 to 0.22; seed 1)
sts and waps: samplercheck's own implementation.</system-out>
    </testcase>
  </testsuite>
</testsuites>

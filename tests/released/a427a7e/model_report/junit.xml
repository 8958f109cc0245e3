<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="sh echo.sh {module} {inputs} {outputs}" tests="5" failures="4" errors="0" skipped="0">
    <testcase classname="model" name="abs %0" />
    <testcase classname="model" name="negate %1">
      <failure type="MISMATCH" message="values differ: 4 of 4, first at [0]: expected -1.5, found 1.5 (result 0)">values differ: 4 of 4, first at [0]: expected -1.5, found 1.5 (result 0)</failure>
    </testcase>
    <testcase classname="model" name="multiply %2">
      <failure type="MISMATCH" message="values differ: 4 of 4, first at [0]: expected 2.25, found -1.5 (result 0)">values differ: 4 of 4, first at [0]: expected 2.25, found -1.5 (result 0)</failure>
    </testcase>
    <testcase classname="model" name="floor %3">
      <failure type="MISMATCH" message="values differ: 2 of 4, first at [0]: expected 2.0, found 2.25 (result 0)">values differ: 2 of 4, first at [0]: expected 2.0, found 2.25 (result 0)</failure>
    </testcase>
    <testcase classname="model" name="the whole model">
      <failure type="MISMATCH" message="its relative error is 0.63, where rounding gives 0 (result 0)">its relative error is 0.63, where rounding gives 0 (result 0)</failure>
    </testcase>
  </testsuite>
</testsuites>
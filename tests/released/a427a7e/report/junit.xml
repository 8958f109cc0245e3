<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="sh echo.sh {module} {inputs} {outputs}" tests="4" failures="3" errors="0" skipped="0">
    <testcase classname="stablehlo.abs" name="abs-bd0b9244ac" time="0.040" />
    <testcase classname="stablehlo.negate" name="negate-caa1d5e951" time="0.016">
      <failure type="MISMATCH" message="values differ: 4 of 4, first at [0]: expected -1.5, found 1.5 (result 0)">values differ: 4 of 4, first at [0]: expected -1.5, found 1.5 (result 0)</failure>
    </testcase>
    <testcase classname="stablehlo.multiply" name="multiply-d97d99dd81" time="0.012">
      <failure type="MISMATCH" message="values differ: 4 of 4, first at [0]: expected 2.25, found -1.5 (result 0)">values differ: 4 of 4, first at [0]: expected 2.25, found -1.5 (result 0)</failure>
    </testcase>
    <testcase classname="stablehlo.floor" name="floor-a7974961f1" time="0.014">
      <failure type="MISMATCH" message="values differ: 2 of 4, first at [0]: expected 2.0, found 2.25 (result 0)">values differ: 2 of 4, first at [0]: expected 2.0, found 2.25 (result 0)</failure>
    </testcase>
  </testsuite>
</testsuites>
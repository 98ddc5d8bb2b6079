<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="cases" tests="3" failures="2" errors="0" skipped="0" time="8.29" timestamp="2026-12-31T10:23:35">
    <testcase name="floor.hlo" classname="command">
      <failure type="new" message="check | Cannot select: intrinsic &lt;name&gt; | llvm.floor">Group 1b79cdc253, first seen 2026-12-31T10:23:35+00:00
Repro: groups/1b79cdc253/reduced.hlo

LLVM ERROR: Cannot select: intrinsic %llvm.floor</failure>
    </testcase>
    <testcase name="sine.hlo" classname="command">
      <failure type="new" message="diagnostic | cannot place sine in bufN of shape (N)">Group 77fff289c6, first seen 2026-12-31T10:23:35+00:00
Repro: groups/77fff289c6/reduced.hlo

error: cannot place sine in buf22 of shape (64, 32)</failure>
    </testcase>
    <testcase name="sound.hlo" classname="command" />
  </testsuite>
</testsuites>

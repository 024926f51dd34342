<?php
// SPDX-License-Identifier: GPL-2.0-only
// Matches a pattern, for as many seconds as the argument says.
$text = str_repeat("one abbc two abcabc three ", 40) . "four acfour7";
for ($end = microtime(true) + $argv[1]; microtime(true) < $end;)
	preg_match('/(\w+)\b\s+((a|b+)+?c)*\1\d/i', $text, $groups) or exit(1);

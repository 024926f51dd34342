%% SPDX-License-Identifier: GPL-2.0-only
%% Calls, allocation and collection, for as many seconds as the argument says.
-module(loop).
-export([main/1]).

fibonacci(N) when N < 2 -> N;
fibonacci(N) -> fibonacci(N - 1) + fibonacci(N - 2).

rounds(End) ->
    Kept = [#{number => I, text => integer_to_list(I)} || I <- lists:seq(1, 5000)],
    true = fibonacci(24) + length(Kept) > 0,
    erlang:monotonic_time(millisecond) > End orelse rounds(End).

main([Seconds]) ->
    rounds(erlang:monotonic_time(millisecond) + 1000 * list_to_integer(Seconds)),
    halt().

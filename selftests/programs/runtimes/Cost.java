// SPDX-License-Identifier: GPL-2.0-only
// Cost DEPTH: prints the nanoseconds that sched_yield() takes, that many calls deep.
// Without an argument it does a fixed amount of work.
public class Cost {
	static long least = Long.MAX_VALUE;

	static void measure(int calls) {
		long start = System.nanoTime();

		for (int i = 0; i < calls; i++)
			Thread.yield();
		if (calls > 0)
			least = Math.min(least, (System.nanoTime() - start) / calls);
	}

	static int a(int left, int calls) {
		if (left > 0)
			return b(left - 1, calls) + 1;
		measure(calls);
		return 0;
	}

	static int b(int left, int calls) { return c(left - 1, calls) + Work.sink; }
	static int c(int left, int calls) { return a(left - 1, calls) * 3; }

	public static void main(String[] arguments) throws Throwable {
		if (arguments.length == 0) {
			Work.prepare(false);
			Work.rounds(400000);
			return;
		}
		for (int i = 0; i < 2000; i++)
			a(3, i % 2);
		least = Long.MAX_VALUE;
		for (int i = 0; i < 10; i++)
			a(Integer.parseInt(arguments[0]), 50);
		System.out.println(least);
	}
}

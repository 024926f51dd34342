// SPDX-License-Identifier: GPL-2.0-only
// Java code of known structure, with each kind of call that HotSpot has.
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;

public class Work {
	interface Shape {
		int area(int scale);
	}

	abstract static class Base implements Shape {
		abstract int sides();
	}

	static class Triangle extends Base {
		public int area(int scale) { return scale / 2; }
		int sides() { return 3; }
	}

	static class Square extends Base {
		public int area(int scale) { return scale * scale; }
		int sides() { return 4; }
	}

	static class Circle extends Base {
		public int area(int scale) { return (int)Math.sin(scale); }
		int sides() { return 0; }
	}

	static final Base[] shapes = { new Triangle(), new Square(), new Circle() };
	static final Object[] kept = new Object[4096];
	static final byte[] bytes = new byte[300];
	static final String text = "a needle in a haystack, and then some more hay";
	static MethodHandle handle;
	static IntUnaryOperator lambda = x -> x + 1;
	static volatile int sink;
	static boolean withNative;

	// Calls back() again; see java_host.c.
	static native int down(int x);

	static int back(int x) { return manyArguments(x, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11); }

	static int manyArguments(int a, int b, long c, int d, int e, int f, int g, int h,
				 long i, int j, int k) {
		return (int)(a + b + c + d + e + f + g + h + i + j + k);
	}

	static synchronized int locked(int x) { return x ^ 5; }

	static int choose(int x) {
		switch (x % 20) {
		case 0: return sink; case 1: return x * 3; case 2: return x >> 1;
		case 3: return x + 9; case 4: return -x; case 5: return x * x;
		case 6: return x | 8; case 7: return x & 3; case 8: return x << 2;
		case 9: return ~x; case 10: return x / 7; case 11: return x % 5;
		case 12: return x - 4; case 13: return x ^ 77; case 14: return 2;
		case 15: return x * 11; case 16: return x >>> 3; case 17: return 9 - x;
		default: return locked(x);
		}
	}

	static int allocate(int x) {
		byte[] copy = Arrays.copyOf(bytes, 100 + x % 200);
		CRC32 crc = new CRC32();

		kept[x % kept.length] = copy;
		crc.update(copy);
		return (int)crc.getValue() + text.indexOf("more", x % 3);
	}

	static int mix(int x) throws Throwable {
		Base shape = shapes[x % shapes.length];

		return ((Shape)shape).area(x) + shape.sides() + choose(x) + allocate(x) +
			lambda.applyAsInt(x) + (int)handle.invokeExact(x) +
			(withNative ? down(x) : back(x));
	}

	static int third(int x) throws Throwable { return mix(x) + 1; }
	static int second(int x) throws Throwable { return third(x) + 1; }
	static int first(int x) throws Throwable { return second(x) + 1; }

	static void rounds(int count) throws Throwable {
		for (int i = 0; i < count; i++)
			sink = first(i);
	}

	static void prepare(boolean nativeToo) throws Throwable {
		withNative = nativeToo;
		handle = MethodHandles.lookup().findStatic(Work.class, "choose",
			MethodType.methodType(int.class, int.class));
	}

	// So that no collection comes while the code is being stepped.
	static void collect() { System.gc(); }

	static int descend(int depth) throws Throwable {
		if (depth > 0)
			return descend(depth - 1) + 1;
		// So that the frames above are left in the heap.
		Thread.yield();
		for (int i = 0; i < 50; i++)
			rounds(100);
		return 0;
	}

	static int thrower(int x) {
		if (x % 500 == 0)
			throw new IllegalStateException();
		return allocate(x);
	}

	static void throwing() {
		for (int i = 0; i < 1000; i++) {
			try {
				sink = thrower(i);
			} catch (IllegalStateException expected) {
				sink = 0;
			}
		}
	}

	// Compiled code assumes that no class overrides this, until one is loaded.
	static class Original {
		int value() { return 1; }
	}

	static class Latecomer extends Original {
		int value() { return 2; }
	}

	static Original original = new Original();
	static int victimRounds = 1;

	static void loadAndWork() throws Throwable {
		if (victimRounds > 1)
			Class.forName("Work$Latecomer");
		rounds(victimRounds);
	}

	static int victim() throws Throwable {
		loadAndWork();
		return original.value();
	}

	// A copy of this class, with methods of its own to compile and to throw away.
	static void reload() throws Throwable {
		URL[] path = { Work.class.getProtectionDomain().getCodeSource().getLocation() };

		try (URLClassLoader loader = new URLClassLoader(path, null)) {
			loader.loadClass("Work").getMethod("briefly").invoke(null);
		}
		System.gc();
	}

	public static void briefly() throws Throwable {
		prepare(false);
		rounds(20000);
	}

	// The samples that count are those of threads with this name.
	static void heat() throws Exception {
		Files.writeString(Path.of("/proc/thread-self/comm"), "hot");
	}

	// The second part of each runs for about that many milliseconds.
	static void run(String what, long milliseconds) throws Throwable {
		for (int i = 0; i < 3000; i++)
			rounds(10);
		if (what.equals("deoptimised")) {
			for (int i = 0; i < 30000; i++)
				sink = victim();
			victimRounds = (int)milliseconds * 1000;
			heat();
			sink = victim();
			return;
		}
		heat();
		long end = System.nanoTime() + milliseconds * 1000000;
		while (System.nanoTime() < end) {
			if (what.equals("virtual"))
				descend(90);
			else if (what.equals("throwing"))
				throwing();
			else if (what.equals("reloading"))
				reload();
			else
				rounds(100);
		}
	}

	public static void main(String[] arguments) throws Throwable {
		Runnable work = () -> {
			try {
				run(arguments[0], Long.parseLong(arguments[1]));
			} catch (Throwable problem) {
				problem.printStackTrace();
				System.exit(1);
			}
		};
		Thread thread = arguments[0].equals("virtual") ?
			Thread.ofVirtual().unstarted(work) : new Thread(work);

		prepare(false);
		thread.start();
		thread.join();
	}
}

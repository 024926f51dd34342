// SPDX-License-Identifier: GPL-2.0-only
// Named WHAT NUMBER: Java code whose methods have known names.
package org.example;

import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

public class Named {
	static volatile int sink;

	static void spin() {
		for (int i = 0; i < 20000; i++)
			sink = i;
	}

	static void c() { spin(); }
	static void b() { c(); }
	static void a() { b(); }

	// Each copy has its own number in place of the zeroes.
	public static class Copy0000 {
		public static volatile int sink;

		static void inner0000() {
			for (int i = 0; i < 300; i++)
				sink = i;
		}

		public static void outer0000() {
			for (int i = 0; i < 1500; i++)
				inner0000();
		}
	}

	static class Loader extends ClassLoader {
		Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
	}

	// The thread's name says which copy it is running.
	static void churn(int copies) throws Exception {
		InputStream file = Named.class.getResourceAsStream("Named$Copy0000.class");
		String model = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);

		for (int i = 1; i <= copies; i++) {
			String number = String.valueOf(1000 + i);
			byte[] bytes = model.replace("0000", number).getBytes(StandardCharsets.ISO_8859_1);

			Files.writeString(Path.of("/proc/thread-self/comm"), "copy" + number);
			new Loader().define(bytes).getMethod("outer" + number).invoke(null);
			if (i % 4 == 0)
				System.gc();
		}
	}

	static void blocked(int milliseconds) throws Exception {
		System.out.println("ready");
		Thread.sleep(milliseconds);
	}

	public static void main(String[] arguments) throws Exception {
		int number = Integer.parseInt(arguments[1]);
		long end = System.nanoTime() + number * 1000000L;

		if (arguments[0].equals("churn"))
			churn(number);
		else if (arguments[0].equals("blocked"))
			blocked(number);
		else
			while (System.nanoTime() < end)
				a();
	}
}

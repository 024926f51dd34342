// SPDX-License-Identifier: GPL-2.0-only
void backInGo(void);

void through_c(void)
{
	volatile int i;

	for (i = 0; i < 20000; i++)
		;
	backInGo();
	i = 0;
}

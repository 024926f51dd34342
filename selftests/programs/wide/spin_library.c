// SPDX-License-Identifier: GPL-2.0-only
/* For a script to call. */
#include "hot.h"

void c_spin(void);

void c_spin(void)
{
	choose_duration();
	spin();
	USE(0);
}

// SPDX-License-Identifier: GPL-2.0-only
/* The C functions of effects.ml. */
#include <caml/callback.h>
#include <caml/mlvalues.h>

#include "hot.h"

#ifdef LARGE
/* The converter checks less in a file with this much code. */
asm(".pushsection .text; .cfi_startproc; ret; .skip 9 << 20; .cfi_endproc; .popsection");
#endif

value ml_choose_duration(value unit)
{
	choose_duration();
	return Val_int(spins);
}

value ml_stays_hot(value unit)
{
	return Val_bool(stays_hot());
}

value ml_spin(value unit)
{
	spin();
	return Val_unit;
}

value ml_call_back(value function)
{
	caml_callback(function, Val_unit);
	return Val_unit;
}

value ml_stepped(value function)
{
	STEPPED(caml_callback(function, Val_unit));
	return Val_unit;
}

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Frames that switch stacks, or whose size varies: in every sample, and at every
# instruction.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"
# shellcheck source=selftests/lib/hot.sh
. "$install/lib/hot.sh"

switches=$programs/wide/switches
effects=$programs/wide/effects
in_main="work main $start"

if [ "$(uname -m)" = x86_64 ]; then
	registers=(rbx r12 r13 r14 r15)
	in_libffi='( \[unknown\]){4} ffi_call'
else
	registers=(x{19..28})
	# Here ffi_call() leaves by a tail call.
	in_libffi='( \[unknown\]){4}'
fi
by_registers=next_register
for register in "${registers[@]}"; do
	by_registers="next_register switch_by_$register $by_registers"
done

# ocaml_functions NAME...: as perf names them, each followed by a space.
ocaml_functions() {
	printf 'Effects.%s_[0-9]+ ' "$@"
}

from_c='(caml_callback_asm|caml_start_program) caml_callback_exn caml_callback'
ocaml_main="$(ocaml_functions work fun)$from_c ml_stepped caml_c_call Effects.entry \
(caml_program|caml_startup.code_begin) caml_start_program( caml_[a-z_]+)+ main $start"

# in_every_sample PATTERN COMMAND...: PATTERN follows any frames of the clock's.
in_every_sample() {
	sample_hot "${@:2}"
	each_hot_stack_is "(.* )?$1"
	no_stack_was_guessed
}

# libffi writes the first instructions of a closure into anonymous memory, so
# those are guessed. Its own functions have no names; stepping checks them.
in_glue() {
	sample_hot "$switches" glue
	each_hot_stack_is "((.* )?(call_closure|stays_hot) )?$in_main"
	hot_stacks_in closure_body "closure_body$in_libffi call_closure $in_main" 1
}

in_collector() {
	sample_hot "$effects" collector
	each_hot_stack_is "(.* )?$(ocaml_functions allocate)$ocaml_main"
	hot_stacks_in '.* caml_call_gc' ".* caml_call_gc $(ocaml_functions allocate)$ocaml_main"
}

# The shadow stack of step_check cannot follow these switches, so they are only sampled.
in_perform() {
	local in_fiber

	in_fiber="(.* )?$(ocaml_functions pause)"
	in_every_sample "$ocaml_main" "$effects" perform
	hot_stacks_in "${in_fiber% }" "${in_fiber}caml_runstack $ocaml_main"
}

in_growth() {
	local stub=

	# There the call is made from just before the function, where no symbol is.
	[ "$(uname -m)" = x86_64 ] || stub='\[unknown\] '
	in_every_sample "$(ocaml_functions grow)$ocaml_main" "$1" grow
	hot_stacks_in '(.* )?caml_call_realloc_stack' "(.* )?caml_call_realloc_stack \
$stub($(ocaml_functions descend))+caml_runstack $(ocaml_functions grow)$ocaml_main"
}

check "samples on a segment above the caller's" in_every_sample \
	"spin reuse_registers switch_by_fp climb switch_by_fp $in_main" "$switches" above
check "samples under a CFA in each callee-saved register" in_every_sample \
	"spin reuse_registers $by_registers $in_main" "$switches" registers
for name in fiber fiber_after_call; do
	check "samples in an unmarked $name" in_every_sample \
		"spin fiber enter_fiber" "$switches" $name
done
check "samples in a libffi closure" in_every_sample \
	"spin closure_body$in_libffi call_closure $in_main" "$switches" closure
check "samples in libffi's glue" in_glue
for name in above registers closure; do
	check "steps in $name" steps "$switches" $name
done

check "samples in C, called from OCaml" in_every_sample \
	"spin ml_spin caml_c_call $ocaml_main" "$effects" c
check "samples in OCaml's collector" in_collector
check "samples in OCaml, called from C" in_every_sample \
	"$(ocaml_functions add_up inside)$from_c ml_call_back caml_c_call $ocaml_main" \
	"$effects" callback
check "samples under an OCaml effect handler" in_every_sample \
	"$(ocaml_functions add_up inside)caml_runstack $ocaml_main" "$effects" effect
check "samples in a resumed OCaml fiber" in_every_sample \
	"$(ocaml_functions add_up inside resumed)caml_runstack $ocaml_main" "$effects" resumed
check "samples while OCaml performs and resumes" in_perform
check "samples while an OCaml stack grows" in_growth "$effects"
check "samples while an OCaml stack grows, in a large program" in_growth "$effects-large"
for name in c collector callback effect; do
	check "steps in OCaml: $name" steps -n 6000 "$effects" $name
done

if [ "$(uname -m)" = aarch64 ]; then
	for vectors in "$programs"/wide/vectors-*; do
		compiler=${vectors##*-}
		check "samples under $compiler's SVE frame" in_every_sample \
			"spin across_call $in_main" "$vectors" call 32
		check "samples in $compiler's SVE leaf" in_every_sample \
			"(leaf |stays_hot )?$in_main" "$vectors" leaf 16
		check "steps in $compiler's SVE frame" steps "$vectors" call 16
		check "steps in $compiler's SVE leaf" steps "$vectors" leaf 32
	done
fi
finish_in_guest

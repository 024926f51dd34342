(* SPDX-License-Identifier: GPL-2.0-only *)
(* OCaml runs on stacks of its own, and uses the thread's for C and the collector. *)

external choose_duration : unit -> int = "ml_choose_duration"
external stays_hot : unit -> bool = "ml_stays_hot" [@@noalloc]
external c_spin : unit -> unit = "ml_spin"
external c_call_back : (unit -> unit) -> unit = "ml_call_back"
external stepped : (unit -> unit) -> unit = "ml_stepped"

let spins = choose_duration ()
let total = ref 0
let kept = ref []

(* Adding to the total after a call keeps it from becoming a tail call. *)
let[@inline never] add_up () =
  while stays_hot () do
    for i = 1 to spins do total := !total + i done
  done

let[@inline never] allocate () =
  while stays_hot () do
    kept := [];
    for i = 1 to spins do kept := i :: !kept done;
    if spins < 10 then Gc.minor ()
  done

let[@inline never] inside () = add_up (); incr total

type _ Effect.t += Pause : unit Effect.t

let[@inline never] pause () =
  while stays_hot () do
    for _ = 1 to spins do Effect.perform Pause done
  done;
  incr total

let resume (type a) : a Effect.t -> ((a, unit) Effect.Deep.continuation -> unit) option =
  function
  | Pause -> Some (fun rest -> Effect.Deep.continue rest ())
  | _ -> None

let[@inline never] resumed () = Effect.perform Pause; inside (); incr total

(* A new fiber has a small stack, so this makes it grow. *)
let[@inline never] rec descend depth =
  if depth > 0 then descend (depth - 1);
  total := !total + depth

let[@inline never] grow () =
  while stays_hot () do
    for _ = 1 to spins / 100 + 1 do Effect.Deep.try_with descend 40 { effc = resume } done
  done;
  incr total

let[@inline never] work name =
  (match name with
   | "c" -> c_spin ()
   | "collector" -> allocate ()
   | "callback" -> c_call_back inside
   | "effect" -> Effect.Deep.try_with inside () { effc = fun _ -> None }
   | "resumed" -> Effect.Deep.try_with resumed () { effc = resume }
   | "perform" -> Effect.Deep.try_with pause () { effc = resume }
   | "grow" -> grow ()
   | _ -> exit 2);
  incr total

let () =
  Gc.minor ();
  stepped (fun () -> work Sys.argv.(1); incr total)

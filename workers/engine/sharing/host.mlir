// Runs each program in a fork, and prints its wait status, its output's length and its output.
// `host.py` fills in each $$name, and declares the i64 constants, such as %4096.
// On x86-64 an i64 can be passed for any integer or pointer, which spares many casts.

llvm.mlir.global internal constant @wrongcode_filter("$filter")
llvm.mlir.global internal constant @wrongcode_header("%d %ld\0A\00")
llvm.mlir.global internal @wrongcode_garbage(0 : i64) : i64
llvm.mlir.global internal @wrongcode_heap(0 : i64) : i64
llvm.mlir.global internal @wrongcode_count(0 : i64) : i64
llvm.mlir.global internal @wrongcode_sizes(dense<0> : tensor<${blocks}xi64>) : !llvm.array<$blocks x i64>

// A name that starts with \01 is the C library's all the same, and clashes with no declaration.
llvm.func @"\01_exit"(i64)
llvm.func @"\01close"(i32)
llvm.func @"\01dup2"(i32, i64) -> i32
llvm.func @"\01fflush"(i64)
llvm.func @"\01fork"() -> i32
llvm.func @"\01getrandom"(i64, i64, i64) -> i64
llvm.func @"\01memcmp"(i64, i64, i64) -> i32
llvm.func @"\01memcpy"(i64, i64, i64)
llvm.func @"\01memset"(i64, i64, i64)
llvm.func @"\01mmap"(i64, i64, i64, i64, i64, i64) -> i64
llvm.func @"\01mprotect"(i64, i64, i64) -> i32
llvm.func @"\01pipe"(!llvm.ptr) -> i32
llvm.func @"\01prctl"(i64, ...) -> i32
llvm.func @"\01printf"(!llvm.ptr, ...) -> i32
llvm.func @"\01read"(i32, i64, i64) -> i64
llvm.func @"\01setitimer"(i64, !llvm.ptr, i64) -> i32
llvm.func @"\01waitpid"(i32, !llvm.ptr, i64) -> i32
llvm.func @"\01write"(i64, i64, i64) -> i64

llvm.func internal @wrongcode_require(%holds: i1) {
  llvm.cond_br %holds, ^end, ^fail
^fail:
  llvm.call @"\01_exit"(%1) : (i64) -> ()
  llvm.unreachable
^end:
  llvm.return
}

llvm.func internal @wrongcode_require_zero(%answer: i32) {
  %wide = llvm.sext %answer : i32 to i64
  %is_zero = llvm.icmp "eq" %wide, %0 : i64
  llvm.call @wrongcode_require(%is_zero) : (i1) -> ()
  llvm.return
}

// The heap has a slot for each block. A block lies between two margins, all filled with garbage,
// and the rest of its slot cannot be touched.
llvm.func internal @wrongcode_slot(%number: i64) -> i64 {
  %place = llvm.mlir.addressof @wrongcode_heap : !llvm.ptr
  %heap = llvm.load %place : !llvm.ptr -> i64
  %offset = llvm.mul %number, %$slot : i64
  %slot = llvm.add %heap, %offset : i64
  llvm.return %slot : i64
}

llvm.func internal @wrongcode_span(%size: i64) -> i64 {
  %margins = llvm.add %$margin, %$margin : i64
  %least = llvm.add %size, %margins : i64
  %last = llvm.or %least, %4095 : i64
  %span = llvm.add %last, %1 : i64
  llvm.return %span : i64
}

// Each block gets other garbage.
llvm.func internal @wrongcode_garbage_for(%number: i64) -> i64 {
  %place = llvm.mlir.addressof @wrongcode_garbage : !llvm.ptr
  %garbage = llvm.load %place : !llvm.ptr -> i64
  %offset = llvm.mul %number, %67 : i64
  %own = llvm.add %garbage, %offset : i64
  llvm.return %own : i64
}

llvm.func internal @wrongcode_malloc(%size: i64) -> !llvm.ptr {
  %count = llvm.mlir.addressof @wrongcode_count : !llvm.ptr
  %number = llvm.load %count : !llvm.ptr -> i64
  %has_room = llvm.icmp "ult" %number, %$blocks : i64
  %is_small = llvm.icmp "ule" %size, %$largest : i64
  %fits = llvm.and %has_room, %is_small : i1
  llvm.call @wrongcode_require(%fits) : (i1) -> ()
  %next = llvm.add %number, %1 : i64
  llvm.store %next, %count : i64, !llvm.ptr
  %sizes = llvm.mlir.addressof @wrongcode_sizes : !llvm.ptr
  %place = llvm.getelementptr %sizes[%number] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  llvm.store %size, %place : i64, !llvm.ptr
  %slot = llvm.call @wrongcode_slot(%number) : (i64) -> i64
  %span = llvm.call @wrongcode_span(%size) : (i64) -> i64
  %garbage = llvm.call @wrongcode_garbage_for(%number) : (i64) -> i64
  %opened = llvm.call @"\01mprotect"(%slot, %span, %$read_write) : (i64, i64, i64) -> i32
  llvm.call @"\01memcpy"(%slot, %garbage, %span) : (i64, i64, i64) -> ()
  %start = llvm.add %slot, %$margin : i64
  %block = llvm.inttoptr %start : i64 to !llvm.ptr
  llvm.return %block : !llvm.ptr
}

// Ends a block's life, if it has not ended. Its margins must be as they were.
llvm.func internal @wrongcode_retire(%number: i64) -> i1 {
  %sizes = llvm.mlir.addressof @wrongcode_sizes : !llvm.ptr
  %place = llvm.getelementptr %sizes[%number] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  %size = llvm.load %place : !llvm.ptr -> i64
  %lives = llvm.icmp "ule" %size, %$largest : i64
  llvm.cond_br %lives, ^check, ^end
^check:
  llvm.store %$slot, %place : i64, !llvm.ptr
  %slot = llvm.call @wrongcode_slot(%number) : (i64) -> i64
  %span = llvm.call @wrongcode_span(%size) : (i64) -> i64
  %garbage = llvm.call @wrongcode_garbage_for(%number) : (i64) -> i64
  %used = llvm.add %size, %$margin : i64
  %rest = llvm.sub %span, %used : i64
  %slot_rest = llvm.add %slot, %used : i64
  %garbage_rest = llvm.add %garbage, %used : i64
  %before = llvm.call @"\01memcmp"(%slot, %garbage, %$margin) : (i64, i64, i64) -> i32
  %after = llvm.call @"\01memcmp"(%slot_rest, %garbage_rest, %rest) : (i64, i64, i64) -> i32
  %closed = llvm.call @"\01mprotect"(%slot, %span, %0) : (i64, i64, i64) -> i32
  %touched = llvm.or %before, %after : i32
  %failed = llvm.or %touched, %closed : i32
  llvm.call @wrongcode_require_zero(%failed) : (i32) -> ()
  llvm.br ^end
^end:
  llvm.return %lives : i1
}

llvm.func internal @wrongcode_free(%block: !llvm.ptr) {
  %start = llvm.ptrtoint %block : !llvm.ptr to i64
  %heap = llvm.call @wrongcode_slot(%0) : (i64) -> i64
  %offset = llvm.sub %start, %heap : i64
  %number = llvm.udiv %offset, %$slot : i64
  %within = llvm.urem %offset, %$slot : i64
  %is_slot = llvm.icmp "ult" %number, %$blocks : i64
  %is_start = llvm.icmp "eq" %within, %$margin : i64
  %is_block = llvm.and %is_slot, %is_start : i1
  llvm.call @wrongcode_require(%is_block) : (i1) -> ()
  %lived = llvm.call @wrongcode_retire(%number) : (i64) -> i1
  llvm.call @wrongcode_require(%lived) : (i1) -> ()
  llvm.return
}

// Leaves garbage where the next call's frames will be.
llvm.func internal @wrongcode_soil_stack(%size: i64) {
  %frames = llvm.alloca %size x i8 : (i64) -> !llvm.ptr
  %start = llvm.ptrtoint %frames : !llvm.ptr to i64
  %garbage = llvm.call @wrongcode_garbage_for(%0) : (i64) -> i64
  llvm.call @"\01memcpy"(%start, %garbage, %size) : (i64, i64, i64) -> ()
  llvm.return
}

// From here on it has a time limit, and no system call that reaches another process.
llvm.func internal @wrongcode_confine() {
  %timer = llvm.alloca %4 x i64 : (i64) -> !llvm.ptr
  %timer_start = llvm.ptrtoint %timer : !llvm.ptr to i64
  llvm.call @"\01memset"(%timer_start, %0, %32) : (i64, i64, i64) -> ()
  %microseconds = llvm.getelementptr %timer[3] : (!llvm.ptr) -> !llvm.ptr, i64
  llvm.store %$microseconds, %microseconds : i64, !llvm.ptr
  %timed = llvm.call @"\01setitimer"(%$itimer_prof, %timer, %0) : (i64, !llvm.ptr, i64) -> i32
  llvm.call @wrongcode_require_zero(%timed) : (i32) -> ()
  %program = llvm.alloca %2 x i64 : (i64) -> !llvm.ptr
  %second = llvm.getelementptr %program[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %filter = llvm.mlir.addressof @wrongcode_filter : !llvm.ptr
  llvm.store %$filter_length, %program : i64, !llvm.ptr
  llvm.store %filter, %second : !llvm.ptr, !llvm.ptr
  %barred = llvm.call @"\01prctl"(%$set_no_new_privs, %1, %0, %0, %0)
    vararg(!llvm.func<i32 (i64, ...)>) : (i64, i64, i64, i64, i64) -> i32
  %filtered = llvm.call @"\01prctl"(%$set_seccomp, %$mode_filter, %program)
    vararg(!llvm.func<i32 (i64, ...)>) : (i64, i64, !llvm.ptr) -> i32
  llvm.call @wrongcode_require_zero(%filtered) : (i32) -> ()
  llvm.return
}

llvm.func internal @wrongcode_child(%entry: !llvm.ptr, %output: i32) {
  %above = llvm.alloca %4096 x i8 : (i64) -> !llvm.ptr
  %margin = llvm.ptrtoint %above : !llvm.ptr to i64
  %one = llvm.call @"\01dup2"(%output, %1) : (i32, i64) -> i32
  %wide = llvm.sext %one : i32 to i64
  %is_one = llvm.icmp "eq" %wide, %1 : i64
  llvm.call @wrongcode_require(%is_one) : (i1) -> ()
  llvm.call @wrongcode_confine() : () -> ()
  %garbage = llvm.call @wrongcode_garbage_for(%0) : (i64) -> i64
  llvm.call @"\01memcpy"(%margin, %garbage, %4096) : (i64, i64, i64) -> ()
  llvm.call @wrongcode_soil_stack(%8192) : (i64) -> ()
  // The entry takes no arguments. These leave garbage in registers.
  %source = llvm.inttoptr %garbage : i64 to !llvm.ptr
  %n = llvm.load %source : !llvm.ptr -> i64
  %x = llvm.load %source : !llvm.ptr -> vector<2xf64>
  llvm.call %entry(%n, %n, %n, %n, %n, %n, %x, %x) : !llvm.ptr,
    (i64, i64, i64, i64, i64, i64, vector<2xf64>, vector<2xf64>) -> ()
  %touched = llvm.call @"\01memcmp"(%margin, %garbage, %4096) : (i64, i64, i64) -> i32
  llvm.call @wrongcode_require_zero(%touched) : (i32) -> ()
  %place = llvm.mlir.addressof @wrongcode_count : !llvm.ptr
  %count = llvm.load %place : !llvm.ptr -> i64
  llvm.br ^next(%0 : i64)
^next(%number: i64):
  %is_block = llvm.icmp "ult" %number, %count : i64
  llvm.cond_br %is_block, ^retire, ^end
^retire:
  %lived = llvm.call @wrongcode_retire(%number) : (i64) -> i1
  %following = llvm.add %number, %1 : i64
  llvm.br ^next(%following : i64)
^end:
  llvm.call @"\01fflush"(%0) : (i64) -> ()
  llvm.call @"\01_exit"(%0) : (i64) -> ()
  llvm.unreachable
}

llvm.func internal @wrongcode_report(%status: i32, %output: i64, %length: i64) {
  %header = llvm.mlir.addressof @wrongcode_header : !llvm.ptr
  %printed = llvm.call @"\01printf"(%header, %status, %length)
    vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, i64) -> i32
  llvm.call @"\01fflush"(%0) : (i64) -> ()
  %written = llvm.call @"\01write"(%1, %output, %length) : (i64, i64, i64) -> i64
  %is_whole = llvm.icmp "eq" %written, %length : i64
  llvm.call @wrongcode_require(%is_whole) : (i1) -> ()
  llvm.return
}

llvm.func internal @wrongcode_run(%entry: !llvm.ptr, %buffer: i64) {
  %ends = llvm.alloca %2 x i32 : (i64) -> !llvm.ptr
  %status_place = llvm.alloca %1 x i32 : (i64) -> !llvm.ptr
  %piped = llvm.call @"\01pipe"(%ends) : (!llvm.ptr) -> i32
  llvm.call @wrongcode_require_zero(%piped) : (i32) -> ()
  %second = llvm.getelementptr %ends[1] : (!llvm.ptr) -> !llvm.ptr, i32
  %ours = llvm.load %ends : !llvm.ptr -> i32
  %theirs = llvm.load %second : !llvm.ptr -> i32
  %pid = llvm.call @"\01fork"() : () -> i32
  %wide = llvm.sext %pid : i32 to i64
  %is_child = llvm.icmp "eq" %wide, %0 : i64
  llvm.cond_br %is_child, ^child, ^parent
^child:
  llvm.call @"\01close"(%ours) : (i32) -> ()
  llvm.call @wrongcode_child(%entry, %theirs) : (!llvm.ptr, i32) -> ()
  llvm.unreachable
^parent:
  llvm.call @"\01close"(%theirs) : (i32) -> ()
  llvm.br ^read(%0 : i64)
^read(%length: i64):
  %end = llvm.add %buffer, %length : i64
  %room = llvm.sub %$output_bytes, %length : i64
  %got = llvm.call @"\01read"(%ours, %end, %room) : (i32, i64, i64) -> i64
  %longer = llvm.add %length, %got : i64
  %has_more = llvm.icmp "sgt" %got, %0 : i64
  llvm.cond_br %has_more, ^read(%longer : i64), ^wait
^wait:
  llvm.call @"\01close"(%ours) : (i32) -> ()
  %ended = llvm.call @"\01waitpid"(%pid, %status_place, %0) : (i32, !llvm.ptr, i64) -> i32
  %is_it = llvm.icmp "eq" %ended, %pid : i32
  %was_forked = llvm.icmp "sgt" %wide, %0 : i64
  %was_read = llvm.icmp "eq" %got, %0 : i64
  %has_ended = llvm.and %is_it, %was_forked : i1
  %is_sound = llvm.and %has_ended, %was_read : i1
  llvm.call @wrongcode_require(%is_sound) : (i1) -> ()
  %status = llvm.load %status_place : !llvm.ptr -> i32
  llvm.call @wrongcode_report(%status, %buffer, %length) : (i32, i64, i64) -> ()
  llvm.return
}

llvm.func internal @wrongcode_map(%size: i64, %protection: i64) -> i64 {
  %no_file = llvm.sub %0, %1 : i64
  %start = llvm.call @"\01mmap"(%0, %size, %protection, %$private_anonymous, %no_file, %0)
    : (i64, i64, i64, i64, i64, i64) -> i64
  %is_mapped = llvm.icmp "ne" %start, %no_file : i64
  llvm.call @wrongcode_require(%is_mapped) : (i1) -> ()
  llvm.return %start : i64
}

llvm.func @$entry() {
  // An empty slot comes first, so that every block has one's rest before it.
  %blocks_and_one = llvm.add %$blocks, %1 : i64
  %heap_size = llvm.mul %blocks_and_one, %$slot : i64
  %mapped = llvm.call @wrongcode_map(%heap_size, %0) : (i64, i64) -> i64
  %heap = llvm.add %mapped, %$slot : i64
  %heap_place = llvm.mlir.addressof @wrongcode_heap : !llvm.ptr
  llvm.store %heap, %heap_place : i64, !llvm.ptr
  %buffer = llvm.call @wrongcode_map(%$output_bytes, %$read_write) : (i64, i64) -> i64
  %garbage = llvm.call @wrongcode_map(%$slot, %$read_write) : (i64, i64) -> i64
  %garbage_place = llvm.mlir.addressof @wrongcode_garbage : !llvm.ptr
  llvm.store %garbage, %garbage_place : i64, !llvm.ptr
  llvm.call @"\01memset"(%garbage, %$byte, %$slot) : (i64, i64, i64) -> ()
  %drawn = llvm.call @"\01getrandom"(%garbage, %$random_bytes, %0) : (i64, i64, i64) -> i64
  %is_drawn = llvm.icmp "eq" %drawn, %$random_bytes : i64
  llvm.call @wrongcode_require(%is_drawn) : (i1) -> ()
  // An empty report comes first: the first print makes system calls that a fork may not.
  %fine = llvm.trunc %0 : i64 to i32
  llvm.call @wrongcode_report(%fine, %buffer, %0) : (i32, i64, i64) -> ()
  llvm.call @wrongcode_soil_stack(%$slot) : (i64) -> ()
$runs
  llvm.call @"\01_exit"(%0) : (i64) -> ()
  llvm.unreachable
}

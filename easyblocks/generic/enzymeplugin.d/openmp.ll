; Calls of OpenMP's run-time library that Enzyme refuses, spelled with those that it knows. Clang links these into each
; file that uses them. The library itself may answer in just these ways, so other code means the same as before.
%struct.ident_t = type { i32, i32, i32, i32, i8* }

declare void @__kmpc_barrier(%struct.ident_t*, i32)
declare i32 @omp_get_thread_num()

; The answer 2 has each thread add its shares of a reduction atomically.
define i32 @__kmpc_reduce_nowait(%struct.ident_t*, i32, i32, i64, i8*, void (i8*, i8*)*, [8 x i32]*) alwaysinline {
  ret i32 2
}
define void @__kmpc_end_reduce_nowait(%struct.ident_t*, i32, [8 x i32]*) alwaysinline {
  ret void
}
define i32 @__kmpc_reduce(%struct.ident_t*, i32, i32, i64, i8*, void (i8*, i8*)*, [8 x i32]*) alwaysinline {
  ret i32 2
}
define void @__kmpc_end_reduce(%struct.ident_t* %place, i32 %thread, [8 x i32]*) alwaysinline {
  call void @__kmpc_barrier(%struct.ident_t* %place, i32 %thread)
  ret void
}

; The first thread runs what is for one thread alone.
define i32 @__kmpc_master(%struct.ident_t*, i32) alwaysinline {
  %number = call i32 @omp_get_thread_num()
  %is_first = icmp eq i32 %number, 0
  %answer = zext i1 %is_first to i32
  ret i32 %answer
}
define void @__kmpc_end_master(%struct.ident_t*, i32) alwaysinline {
  ret void
}
define i32 @__kmpc_single(%struct.ident_t* %place, i32 %thread) alwaysinline {
  %answer = call i32 @__kmpc_master(%struct.ident_t* %place, i32 %thread)
  ret i32 %answer
}
define void @__kmpc_end_single(%struct.ident_t*, i32) alwaysinline {
  ret void
}

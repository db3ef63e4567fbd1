; IR patterns that no front end produces reliably.
; RUN: %opt -passes='print<polyloom-scops>' -S %s -o %t.after 2>&1 | FileCheck %s
; Lifting changes nothing, though these loops have no preheaders and are not in LCSSA form.
; RUN: opt -S %s -o %t.before && diff %t.before %t.after

; The loop is not rotated, so the body does not execute in the last iteration.
; CHECK-LABEL: scop "unrotated"
; CHECK:       domain 0 <= i < n
; CHECK:       statement S1 in ()
; CHECK:       write i
define i64 @unrotated(ptr %a, i64 %n) {
entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %done = icmp eq i64 %i, %n
  br i1 %done, label %exit, label %body
body:
  %element = getelementptr i32, ptr %a, i64 %i
  store i32 1, ptr %element
  %next = add i64 %i, 1
  br label %head
exit:
  ret i64 %i
}

; An 8-bit induction variable is affine only if it does not wrap.
; CHECK-LABEL: scop "narrow"
; CHECK:       assume no-wrap: n <= 156
; CHECK:       write a[i + 100]
define void @narrow(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %byte = phi i8 [ 100, %entry ], [ %following, %loop ]
  %index = zext i8 %byte to i64
  %element = getelementptr i32, ptr %a, i64 %index
  store i32 1, ptr %element
  %following = add i8 %byte, 1
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; Each PHI gets the other's old value, so one of them is saved first.
; CHECK-LABEL:   scop "crossed"
; CHECK-COUNT-3: temporary rank 0
define void @crossed(ptr %a, i64 %n, float %x, float %y) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %first = phi float [ %x, %entry ], [ %second, %loop ]
  %second = phi float [ %y, %entry ], [ %first, %loop ]
  %difference = fsub float %first, %second
  %element = getelementptr float, ptr %a, i64 %i
  store float %difference, ptr %element
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; Alias scopes that are declared in each iteration do not separate accesses of different iterations.
; CHECK-LABEL: scop "scoped"
; CHECK:       assume disjoint
define void @scoped(ptr %a, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  %from = getelementptr float, ptr %b, i64 %i
  %value = load float, ptr %from, !noalias !0
  %to = getelementptr float, ptr %a, i64 %i
  store float %value, ptr %to, !alias.scope !0
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-NOT: finished
define void @finished(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %element = getelementptr i64, ptr %a, i64 %i
  store i64 %i, ptr %element
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit, !llvm.loop !3
exit:
  ret void
}

; CHECK: no scop in other_space at line 0: a value has an unsupported type
define void @other_space(ptr addrspace(1) %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %element = getelementptr i64, ptr addrspace(1) %a, i64 %i
  store i64 %i, ptr addrspace(1) %element
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
!3 = distinct !{!3, !4}
!4 = !{!"polyloom.done"}

; The constant has its sign bit set.
; CHECK-LABEL: scop "up_to_unsigned"
; CHECK:       domain 0 <= i <= 199
define void @up_to_unsigned(ptr %a) {
entry:
  br label %body
body:
  %i = phi i8 [ 0, %entry ], [ %next, %body ]
  %wide = zext i8 %i to i64
  %element = getelementptr i32, ptr %a, i64 %wide
  store i32 1, ptr %element
  %next = add i8 %i, 1
  %done = icmp eq i8 %next, 200
  br i1 %done, label %exit, label %body
exit:
  ret void
}

; The loop exits in its first iteration or never.
; CHECK-LABEL: scop "fixed_exit"
; CHECK:       assume no-wrap: n == 0
; CHECK:       domain 0 <= i0 <= 0
define void @fixed_exit(ptr %a, i64 %n) {
entry:
  br label %body
body:
  store i32 1, ptr %a
  %done = icmp eq i64 %n, 0
  %likely = call i1 @llvm.expect.i1(i1 %done, i1 true)
  br i1 %likely, label %exit, label %body
exit:
  ret void
}

; CHECK-LABEL: scop "only_counts"
; CHECK-NOT:   in (L
; CHECK:       statement S0 in ()
define i64 @only_counts(i64 %n) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %next = add nsw i64 %i, 3
  %done = icmp sge i64 %next, %n
  br i1 %done, label %exit, label %body
exit:
  ret i64 %next
}

; A range removes a run-time check only if it holds at the region's entry. Each nest needs `m <= 777`.
; RUN: opt -passes='always-inline,function(simplifycfg)' %s -o %t.bc
; RUN: %opt -passes='print<polyloom-scops>' -disable-output %t.bc 2>&1 | FileCheck %s
; RUN: env POLYLOOM_OPTIONS='force;no-dispatch;validate;only=no_range,range_attribute' %opt -passes=polyloom -S %t.bc \
; RUN:   | FileCheck %s --check-prefix=GUARD

; GUARD-LABEL: define internal {{.*}} @no_range.polyloom.fast(
; GUARD:       icmp sle i64 %{{.*}}, 777
; GUARD-LABEL: define internal {{.*}} @range_attribute.polyloom.fast(
; GUARD-NOT:   icmp {{.*}}, 777

target triple = "x86_64-unknown-linux-gnu"

declare void @abort() noreturn nounwind
declare void @log_size(i64)

; for (j = 0; j != m; j++) { if (j >= 777) abort(); a[i][j] *= 2; }
define internal void @scale_row(ptr %a, i64 %i, i64 %m) alwaysinline {
entry:
  br label %header
header:
  %j = phi i64 [ 0, %entry ], [ %j.next, %body ]
  %is_inside = icmp slt i64 %j, 777
  br i1 %is_inside, label %body, label %error
body:
  %address = getelementptr inbounds [1024 x float], ptr %a, i64 %i, i64 %j
  %old = load float, ptr %address
  %new = fmul float %old, 2.0
  store float %new, ptr %address
  %j.next = add nuw nsw i64 %j, 1
  %is_done = icmp eq i64 %j.next, %m
  br i1 %is_done, label %exit, label %header
error:
  call void @abort()
  unreachable
exit:
  ret void
}

define internal void @scale_rows(ptr %a, i64 %m) alwaysinline {
entry:
  br label %header
header:
  %i = phi i64 [ 0, %entry ], [ %i.next, %header ]
  call void @scale_row(ptr %a, i64 %i, i64 %m)
  %i.next = add nuw nsw i64 %i, 1
  %is_done = icmp eq i64 %i.next, 500
  br i1 %is_done, label %exit, label %header
exit:
  ret void
}

; CHECK-LABEL: scop "no_range"
; CHECK:       assume no-exit: m <= 777{{$}}
define void @no_range(ptr %a, i64 noundef %m) {
  call void @scale_rows(ptr %a, i64 %m)
  ret void
}

; CHECK-LABEL: scop "range_attribute"
; CHECK:       assume no-exit: m <= 777 proven
define void @range_attribute(ptr %a, i64 noundef range(i64 1, 778) %m) {
  call void @scale_rows(ptr %a, i64 %m)
  ret void
}

; CHECK-LABEL: scop "range_one_too_wide"
; CHECK:       assume no-exit: m <= 777{{$}}
define void @range_one_too_wide(ptr %a, i64 noundef range(i64 1, 779) %m) {
  call void @scale_rows(ptr %a, i64 %m)
  ret void
}

; Without `noundef`, a value outside the range is poison, which the guard freezes to any value.
; CHECK-LABEL: scop "range_of_possible_poison"
; CHECK:       assume no-exit: m <= 777{{$}}
define void @range_of_possible_poison(ptr %a, i64 range(i64 1, 778) %m) {
  call void @scale_rows(ptr %a, i64 %m)
  ret void
}

; CHECK-LABEL: scop "assume_before_region"
; CHECK:       assume no-exit: m <= 777 proven
define void @assume_before_region(ptr %a, i64 noundef %m) {
  %is_small = icmp slt i64 %m, 700
  call void @llvm.assume(i1 %is_small)
  call void @scale_rows(ptr %a, i64 %m)
  ret void
}

; CHECK-LABEL: scop "dominating_branch"
; CHECK:       assume no-exit: m <= 777 proven
define void @dominating_branch(ptr %a, i64 noundef %m) {
entry:
  %is_small = icmp ult i64 %m, 700
  br i1 %is_small, label %nest, label %exit
nest:
  call void @log_size(i64 %m)
  call void @scale_rows(ptr %a, i64 %m)
  br label %exit
exit:
  ret void
}

; CHECK-LABEL: scop "assume_in_earlier_branch"
; CHECK:       assume no-exit: m <= 777{{$}}
define void @assume_in_earlier_branch(ptr %a, i64 noundef %m, i1 noundef %flag) {
entry:
  br i1 %flag, label %then, label %nest
then:
  %is_small = icmp slt i64 %m, 700
  call void @llvm.assume(i1 %is_small)
  call void @log_size(i64 %m)
  br label %nest
nest:
  call void @scale_rows(ptr %a, i64 %m)
  ret void
}

; The assumption dominates the inner loop, but not the guard.
; CHECK-LABEL: scop "assume_in_branch_of_region"
; CHECK:       assume no-exit: {{.*}}m <= 777
; CHECK-NOT:   proven
; CHECK:       statement
define void @assume_in_branch_of_region(ptr %a, i64 noundef %m, i64 noundef %first) {
entry:
  br label %header
header:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %is_selected = icmp sge i64 %i, %first
  br i1 %is_selected, label %then, label %latch
then:
  %is_small = icmp slt i64 %m, 700
  call void @llvm.assume(i1 %is_small)
  call void @scale_row(ptr %a, i64 %i, i64 %m)
  br label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %is_done = icmp eq i64 %i.next, 500
  br i1 %is_done, label %exit, label %header
exit:
  ret void
}

; `m < 700` dominates the region. `m > 0` lies within it, and guards only its first nest.
; CHECK-LABEL: scop "branch_around_first_nest"
; CHECK:       loop L3
; CHECK:       assume main-path: m >= 1{{$}}
; CHECK:       assume no-exit: m <= 777 proven
define void @branch_around_first_nest(ptr noalias %a, ptr noalias %b, i64 noundef %m) {
entry:
  %is_small = icmp slt i64 %m, 700
  br i1 %is_small, label %fork, label %exit
fork:
  %is_positive = icmp sgt i64 %m, 0
  br i1 %is_positive, label %first, label %second
first:
  call void @scale_rows(ptr %a, i64 %m)
  br label %second
second:
  call void @scale_rows(ptr %b, i64 %m)
  br label %exit
exit:
  ret void
}

; CHECK-LABEL: scop "load_before_region"
; CHECK:       assume no-exit: m <= 777 proven
define void @load_before_region(ptr noalias %a, ptr %size) {
  %m = load i64, ptr %size, !range !0, !noundef !{}
  call void @scale_rows(ptr %a, i64 %m)
  ret void
}

; The guard hoists this load, so its metadata says nothing about the value that the guard reads.
; CHECK-LABEL: scop "hoisted_load"
; CHECK:       assume no-exit: m <= 777{{$}}
define void @hoisted_load(ptr noalias %a, ptr dereferenceable(8) %size) {
entry:
  br label %header
header:
  %i = phi i64 [ 0, %entry ], [ %i.next, %header ]
  %m = load i64, ptr %size, !range !0, !noundef !{}
  call void @scale_row(ptr %a, i64 %i, i64 %m)
  %i.next = add nuw nsw i64 %i, 1
  %is_done = icmp eq i64 %i.next, 500
  br i1 %is_done, label %exit, label %header
exit:
  ret void
}

!0 = !{i64 1, i64 778}

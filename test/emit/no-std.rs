// A program without the standard library or libc links, and exits with status 0.
// DEFINE: %{build} = %rustc --edition=2021 -O -Cpanic=abort -Clink-arg=-nostartfiles %s -o %t
// DEFINE: %{check} = llvm-nm %t | grep polyloom.scratch.v1.pool && %t
// RUN: %{build} && %{check}
// RUN: env POLYLOOM_OPTIONS=force %{build} && %{check}
#![no_std]
#![no_main]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
#[inline(never)]
fn product(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut s = 0.0;
            for k in 0..n {
                s += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = s;
        }
    }
}
static A: [f32; 10000] = [1.0; 10000];
static mut C: [f32; 10000] = [0.0; 10000];
#[no_mangle]
extern "C" fn rust_eh_personality() {}
#[no_mangle]
pub unsafe extern "C" fn _start() -> ! {
    use core::hint::black_box;
    product(black_box(100), black_box(&A), black_box(&A), black_box(&mut *&raw mut C));
    core::arch::asm!("syscall", in("rax") 60, in("rdi") 0, options(noreturn))
}

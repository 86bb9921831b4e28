//! The library that `coincide run` loads into a program. It forwards each call to a worker, and does
//! what that asks of it. All of it is a boundary with C, so all of it may be unsafe.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(unsafe_code)]

mod backtrace;
mod commands;
#[allow(dead_code)]
#[path = "../src/doors.rs"]
mod doors;
mod faults;
mod mailbox;
mod process;
#[allow(dead_code)]
#[path = "../src/protocol.rs"]
mod protocol;
mod system;

use backtrace::Start;
use protocol::{ARGUMENTS, request};

/// A [`request::CALL`].
type Call = [u64; 3 + ARGUMENTS];

/// Every entry point jumps here, with its number in `r11`.
///
/// # Safety
/// Only a door may call it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn coincide_enter() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov edi, r11d",
        "mov rsi, rsp",
        "lea rdx, [rsp + 56]",
        "call {forward}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        forward = sym forward,
    )
}

/// `stack` points to the return address, which any further arguments follow.
unsafe extern "C" fn forward(entry: u32, registers: &[u64; 6], stack: *const u64) -> u64 {
    let mut call: Call = [0; _];
    // SAFETY: the frames of the caller and of its callers lie above the return address.
    let [caller, further @ ..] = unsafe { stack.cast::<[u64; ARGUMENTS - 5]>().read_volatile() };
    call[..3].copy_from_slice(&[request::CALL, entry.into(), caller]);
    call[3..9].copy_from_slice(registers);
    call[9..].copy_from_slice(&further);
    if entry & doors::REGISTERS != 0 {
        process::register(call);
        // The first argument describes a fat binary, and serves as its handle.
        return registers[0];
    }
    let mailbox = mailbox::own();
    process::send_registrations(mailbox);
    mailbox.ask(&call, Start::Call(stack))
}

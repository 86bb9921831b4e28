//! Addresses, the kinds of memory, and what memory costs.

use coincide_core::Error;
use coincide_core::args;
use coincide_core::backend::{Arg, Backend, DeviceError, HostMemory};
use coincide_core::device::{Device, Launch};
use coincide_core::table::ElementType;
use rustc_hash::FxHashSet;
use similar_asserts::assert_eq;

use super::{device, kernel, ptx, shown, words};
use crate::{Profile, Simulator};

/// The findings of one thread that runs `body`.
fn launch(device: &Device, body: &str, out: Arg) -> Vec<String> {
    let queue = device.queue().unwrap();
    queue.launch(&kernel(device, &ptx("", body)), Launch::new([1; 3], [1; 3], vec![out])).unwrap();
    queue.record().unwrap().wait().unwrap();
    shown(queue.take_findings())
}

fn address_of(memory: &dyn HostMemory) -> Arg {
    Arg::Address(memory.bytes().as_ptr().addr() as u64)
}

#[test]
fn a_buffer_far_larger_than_the_hosts_memory_can_be_filled_and_used_at_its_end() {
    let device = Device::new(Box::new(Simulator::new(Profile {
        global_memory: 1 << 40,
        ..Profile::default()
    })));
    let (huge, queue) = (device.allocate("huge", 400 << 30).unwrap(), device.queue().unwrap());
    queue.fill(&huge, 1).unwrap();
    queue.record().unwrap().wait().unwrap();
    let body =
        format!("add.u64 %d0, %out, {}; ld.u32 %r0, [%d0]; st.u32 [%d0+4], 7;", huge.len() - 8);
    assert_eq!(launch(&device, &body, Arg::from(&huge)), [""; 0]);
    assert_eq!(words(&device, &huge.part("end", huge.len() - 8, 8).unwrap()), [0x0101_0101, 7]);
}

#[test]
fn an_index_that_has_overflowed_still_names_its_buffer() {
    let device = device();
    let _others = Vec::from_iter((0..20).map(|_| device.allocate("other", 1 << 30).unwrap()));
    let large = device.allocate("large", 12 << 30).unwrap().typed(ElementType::U32);
    let body = "mov.u32 %r0, 0x80000000; mad.wide.s32 %d0, %r0, 4, %out; st.u32 [%d0], 1;";
    let found = launch(&device, body, Arg::from(&large));
    assert!(
        found[0].ends_with("at `large[-2147483648]`, and there are 3221225472 elements"),
        "{found:?}"
    );
    assert_eq!(launch(&device, &body.replace("s32", "u32"), Arg::from(&large)), [""; 0]);
}

#[test]
fn a_view_has_bounds_of_its_own() {
    let device = device();
    let part = device.allocate("whole", 1024).unwrap().part("part", 256, 8).unwrap();
    assert_eq!(launch(&device, "st.u32 [%out+4], 1;", Arg::from(&part)), [""; 0]);
    assert!(launch(&device, "st.u32 [%out+8], 1;", Arg::from(&part))[0].contains("`part[2]`"));
    assert!(launch(&device, "st.u32 [%out-4], 1;", Arg::from(&part))[0].contains("`part[-1]`"));
}

#[test]
fn addresses_are_valid_pointers_and_a_freed_one_does_not_come_back() {
    let (device, mut seen) = (device(), FxHashSet::default());
    let first = device.address(&device.allocate("first", 64).unwrap()).unwrap();
    for _ in 0..50_000 {
        let address = device.address(&device.allocate("next", 64).unwrap()).unwrap();
        assert!(address < 1 << 47 && address % 256 == 0 && seen.insert(address));
    }
    assert!(!seen.contains(&first));
    assert!(
        launch(&device, "st.u32 [%out], 1;", Arg::Address(first))[0].starts_with("out-of-bounds")
    );
}

#[test]
fn kernels_reach_pinned_memory_at_the_hosts_address() {
    let simulator = Simulator::new(Profile::default());
    let (device, mut memory) =
        (Device::new(Box::new(simulator.clone())), simulator.allocate_pinned(8).unwrap());
    memory.bytes_mut()[..4].copy_from_slice(&[20, 0, 0, 0]);
    let body = "ld.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 20; @%p0 st.u32 [%out+4], 21;";
    assert_eq!(launch(&device, body, address_of(&*memory)), [""; 0]);
    assert_eq!(memory.bytes(), [20, 0, 0, 0, 21, 0, 0, 0]);

    let (address, read) = (address_of(&*memory), "ld.u32 %r0, [%out+8];");
    assert!(
        launch(&device, read, address.clone())[0]
            .ends_with("byte 8 of pinned host memory, and there are 8 bytes")
    );
    drop(memory);
    assert!(
        launch(&device, read, address)[0].ends_with("of pinned host memory, after it was freed")
    );
}

#[test]
fn pinned_memory_is_undefined_until_the_host_or_a_kernel_writes_it() {
    let simulator = Simulator::new(Profile::default());
    let (device, mut memory) =
        (Device::new(Box::new(simulator.clone())), simulator.allocate_pinned(28).unwrap());
    let decides = |load: &str| format!("{load} setp.eq.u32 %p0, %r0, 20; @%p0 st.u32 [%out], 1;");
    memory.bytes_mut()[..8].fill(0);
    let found = |load| launch(&device, &decides(load), address_of(&*memory));
    for load in [
        "ld.u32 %r0, [%out+12];",
        "ld.u32 %r0, [%out+24];",
        "ld.v4.u32 {%r1, %r2, %r3, %r0}, [%out];",
        "atom.or.b32 %r0, [%out+16], 0;",
    ] {
        assert!(found(load)[0].starts_with("uninitialized"), "{load}");
    }
    assert_eq!(found("ld.v4.u32 {%r1, %r0, %r2, %r3}, [%out];"), [""; 0]);
    assert_eq!(found("st.u32 [%out+8], 0; ld.u32 %r0, [%out+8];"), [""; 0]);
}

#[test]
fn a_whole_warp_in_a_row_is_bounded_at_both_ends_and_must_be_aligned() {
    let device = device();
    let (buffer, queue) = (device.allocate("row", 256).unwrap(), device.queue().unwrap());
    for (offset, expected) in
        [(0, ""), (128, ""), (132, "`row[64]`"), (-4, "`row[-1]`"), (2, "not aligned")]
    {
        let body = format!(
            "mov.u32 %r0, %tid.x; mad.wide.u32 %d0, %r0, 4, %out; st.u32 [%d0+{offset}], %r0;"
        );
        let row = Launch::new([1; 3], [32, 1, 1], args![buffer]);
        queue.launch(&kernel(&device, &ptx("", &body)), row).unwrap();
        let found = shown(queue.take_findings()).concat();
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{offset}: {found}"
        );
    }
}

#[test]
fn pinned_memory_takes_no_room_on_the_device() {
    let device = Device::new(Box::new(Simulator::new(Profile {
        global_memory: 1000,
        ..Profile::default()
    })));
    let (_pinned, _first) = (device.pinned(5000).unwrap(), device.allocate("first", 600).unwrap());
    assert!(matches!(
        device.allocate("more", 600),
        Err(Error::Device(DeviceError::OutOfMemory(600)))
    ));
}

#[test]
fn a_dropped_buffer_lives_for_the_work_that_was_enqueued_and_then_gives_its_room_back() {
    let device = Device::new(Box::new(Simulator::new(Profile {
        global_memory: 1000,
        ..Profile::default()
    })));
    let (queue, buffer) = (device.queue().unwrap(), device.allocate("buffer", 600).unwrap());
    let store = kernel(&device, &ptx("", "st.u32 [%out], 1;"));
    queue.launch(&store, Launch::new([1; 3], [1; 3], args![buffer])).unwrap();
    drop(buffer);
    assert!(device.allocate("next", 600).is_ok());
    assert_eq!(queue.take_findings(), []);
}

//! Each component as a rust-hdl block: in a rust-hdl testbench, and as rust-hdl exports it.

use heddle_fpga::blocks::{Crossbar, Fma, L1Cache, RegisterFile, TensorUnit, WarpScheduler};
use heddle_isa::field::Product;
use heddle_isa::{Config, SchedulerPolicy};
use heddle_rtl::Component;
use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

use crate::bench::{Bench, Recording, record};

const ROW: u128 = 0x4444_4444_3333_3333_2222_2222_1111_1111;

fn round_robin() -> Recording {
    let mut config = Config::tiny();
    config.scheduler = SchedulerPolicy::RoundRobin;
    record(
        WarpScheduler::<12>::new(&config).unwrap(),
        |it| &mut it.clock,
        |bench| {
            // The machine has eight warps, so the top bit asks for nothing.
            bench.drive().ready.next = 0b1000_0010_0110.into();
            bench.drive().taken.next = true;
            for warp in [1, 2, 5, 1] {
                assert_eq!(bench.see().grant.val(), 1 << warp);
                bench.tick();
            }
            bench.drive().reset.next = true;
            bench.tick();
            assert_eq!(bench.see().grant.val(), 1 << 1);
        },
    )
}

#[test]
fn the_scheduler_takes_warps_in_turn_and_starts_again_at_reset() {
    round_robin().check_export();
}

#[test]
fn an_export_that_differs_from_the_simulation_is_noticed() {
    let mut recording = round_robin();
    recording.verilog = recording.verilog.replace(".taken(taken)", ".taken(1'b0)");
    assert!(recording.differences().starts_with("grant in cycle 1"));
}

#[test]
fn a_block_too_narrow_for_its_machine_is_refused() {
    let refusal = WarpScheduler::<8>::new(&Config::ulx3s()).err().unwrap().to_string();
    assert!(refusal.contains("`ready` of warp_scheduler has 16 bits"), "{refusal}");
}

#[test]
fn the_register_file_returns_the_lanes_that_were_written() {
    let script = |bench: &mut Bench<RegisterFile<128>>| {
        for (mask, data) in [(0b1111, ROW), (0b0100, u128::MAX)] {
            let file = bench.drive();
            file.write_valid[1].next = true;
            file.write_place_base[1].next = 16.into();
            file.write_place_register[1].next = 5.into();
            file.write_place_beat[1].next = 3.into();
            (file.write_mask[1].next, file.write_data[1].next) = (mask.into(), data.to_bits());
            assert_eq!(bench.see().written.val(), 0b10);
            bench.tick();
        }
        let file = bench.drive();
        (file.write_valid[1].next, file.read_valid[2].next) = (false, true);
        file.read_base[2].next = 16.into();
        file.read_register[2].next = 5.into();
        file.read_beat[2].next = 3.into();
        assert!(bench.see().reply_granted[2].val());
        bench.tick();
        assert_eq!(bench.see().reply_data[2].val().to_u128(), ROW | 0xffff_ffff << 64);
    };
    record(RegisterFile::new(&Config::tiny()).unwrap(), |it| &mut it.clock, script).check_export();
}

#[test]
fn the_tensor_unit_adds_32_products_of_bytes_to_each_sum() {
    fn every_byte(byte: u8) -> Bits<128> {
        u128::from_le_bytes([byte; 16]).to_bits()
    }
    let script = |bench: &mut Bench<TensorUnit<128>>| {
        for (left, right) in [[(2, 0); 8]; 4].into_iter().chain([[(3, 3); 8]]).flatten() {
            let unit = bench.drive();
            (unit.operands_valid.next, unit.result_ready.next) = (true, true);
            unit.operands_mode_product.next = (Product::U8 as u64).into();
            (unit.operands_left.next, unit.operands_right.next) =
                (every_byte(left), every_byte(right));
            bench.tick();
        }
        bench.drive().operands_valid.next = false;
        for _ in 0..Component::Tensor.latency(&Config::tiny()).unwrap() - 1 {
            assert!(!bench.see().result_valid.val());
            bench.tick();
        }
        let (unit, sums) = (bench.see(), 32 * 2 * 3 * (u128::MAX / u128::from(u32::MAX)));
        assert!(unit.result_valid.val() && unit.result_data.val() == sums.to_bits::<128>());
    };
    record(TensorUnit::new(&Config::tiny()).unwrap(), |it| &mut it.clock, script).check_export();
}

#[test]
fn the_crossbar_gives_a_port_to_the_first_that_wants_it() {
    let script = |bench: &mut Bench<Crossbar<32>>| {
        let crossbar = bench.drive();
        crossbar.port_ready.next = 0xf.into();
        for (requester, (port, payload)) in [(2, 17), (2, 18), (0, 19)].into_iter().enumerate() {
            crossbar.request_valid[requester].next = true;
            crossbar.request_port[requester].next = port.into();
            crossbar.request_payload[requester].next = payload.into();
        }
        let crossbar = bench.see();
        assert_eq!(crossbar.granted.val(), 0b101);
        assert_eq!([0, 2].map(|port| crossbar.port[port].val().to_u32()), [19, 17]);
        bench.tick();
        bench.drive().request_valid[0].next = false;
        assert_eq!(bench.see().port[2].val(), 18);
    };
    record(Crossbar::new(&Config::tiny()).unwrap(), |it| &mut it.clock, script).check_export();
}

#[test]
fn the_l1_fetches_a_line_once_and_then_hits() {
    type Cache = L1Cache<128, 128>;
    const LINE: u64 = 0x1230;
    fn load(bench: &mut Bench<Cache>, sector: u64) -> bool {
        let cache = bench.drive();
        (cache.request_valid.next, cache.request_sector.next) = (true, (LINE + sector).into());
        cache.request_tag.next = sector.into();
        bench.tick_until(|cache| cache.request_ready.val());
        bench.tick();
        bench.drive().request_valid.next = false;
        bench.see().event_hit.val()
    }
    fn expect_answer(bench: &mut Bench<Cache>, sector: u64) {
        bench.tick_until(|cache| cache.response_valid.val());
        assert_eq!(bench.see().response_tag.val(), sector);
        assert_eq!(bench.see().response_data.val().to_u128(), ROW + u128::from(sector));
        bench.drive().response_ready.next = true;
        bench.tick();
        bench.drive().response_ready.next = false;
    }

    let script = |bench: &mut Bench<Cache>| {
        assert!(!load(bench, 2));
        bench.tick_until(|cache| cache.memory_valid.val());
        bench.drive().fill_id.next = bench.see().memory_command_id.val();
        bench.drive().memory_ready.next = true;
        bench.tick();
        for sector in 0..8_u64 {
            let cache = bench.drive();
            (cache.fill_valid.next, cache.fill_last.next) = (true, sector == 7);
            cache.fill_sector.next = sector.into();
            cache.fill_data.next = (ROW + u128::from(sector)).to_bits();
            bench.tick();
        }
        bench.drive().fill_valid.next = false;
        expect_answer(bench, 2);
        assert!(load(bench, 5));
        expect_answer(bench, 5);
    };
    record(Cache::new(&Config::tiny()).unwrap(), |it| &mut it.clock, script).check_export();
}

/// `(x * x + 1) * 2 + 0`, through a rust-hdl flip-flop and two lanes of Heddle's.
#[derive(LogicBlock)]
struct Polynomial {
    clock: Signal<In, Clock>,
    x: Signal<In, Bits<32>>,
    y: Signal<Out, Bits<32>>,
    valid: Signal<Out, Bit>,
    held: DFF<Bits<32>>,
    begun: DFF<Bit>,
    lanes: [Fma; 2],
}

impl Logic for Polynomial {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, held, begun);
        self.held.d.next = self.x.val();
        self.begun.d.next = true;
        for lane in 0..2 {
            self.lanes[lane].clock.next = self.clock.val();
            self.lanes[lane].reset.next = false;
            self.lanes[lane].operands_rounding.next = 0.into();
            self.lanes[lane].operands_flush.next = false;
            self.lanes[lane].operands_saturate.next = false;
        }
        self.lanes[0].operands_valid.next = self.begun.q.val();
        self.lanes[0].operands_a.next = self.held.q.val();
        self.lanes[0].operands_b.next = self.held.q.val();
        self.lanes[0].operands_c.next = 0x3f80_0000.into();
        self.lanes[0].result_ready.next = self.lanes[1].operands_ready.val();
        self.lanes[1].operands_valid.next = self.lanes[0].result_valid.val();
        self.lanes[1].operands_a.next = self.lanes[0].result.val();
        self.lanes[1].operands_b.next = 0x4000_0000.into();
        self.lanes[1].operands_c.next = 0.into();
        self.lanes[1].result_ready.next = true;
        self.y.next = self.lanes[1].result.val();
        self.valid.next = self.lanes[1].result_valid.val();
    }
}

#[test]
fn two_fmas_work_as_a_pipeline_inside_a_rust_hdl_design() {
    let (clock, x, y, valid, held, begun) = Default::default();
    let lanes = [(); 2].map(|()| Fma::new().unwrap());
    let script = |bench: &mut Bench<Polynomial>| {
        let xs = (0..40).map(|step| 0.37 * step as f32 - 5.0);
        let mut ys = Vec::new();
        for x in xs.clone() {
            bench.drive().x.next = x.to_bits().to_bits();
            bench.tick();
            let block = bench.see();
            ys.extend(block.valid.val().then(|| f32::from_bits(block.y.val().to_u32())));
        }
        assert!(ys.len() > 10);
        assert!(xs.map(|x| 2.0 * x.mul_add(x, 1.0)).take(ys.len()).eq(ys));
    };
    let polynomial = Polynomial { clock, x, y, valid, held, begun, lanes };
    record(polynomial, |it| &mut it.clock, script).check_export();
}

// A board for Verilator: the shell's top module as it is synthesized, models of the two ECP5 cells
// that it uses, and the SDRAM's data pins as a port each way.
module heddle_virtual_board (
  input  wire clk,
  input  wire reset,
  input  wire serial_in,
  output wire serial_out,
  output wire [3:0] leds,
  output wire sdram_enabled,
  output wire [2:0] sdram_command,
  output wire [1:0] sdram_bank,
  output wire [12:0] sdram_address,
  output wire [1:0] sdram_mask,
  output wire [15:0] sdram_data,
  output wire shell_drives,
  input  wire chip_drives,
  input  wire [15:0] chip_data
);
`ifdef HEDDLE_SDRAM
  wire chip_clock, clock_enable, select;
  wire [15:0] data = chip_drives ? chip_data : 16'bz;
  assign sdram_data = data;
  assign shell_drives = board.memory.data_pads.write_enable;
  // The ports are read while `clk` is low, which must be the chip's edge.
  assign sdram_enabled = chip_clock & clock_enable & ~select;
`endif

  heddle_board board (
`ifdef HEDDLE_SDRAM
    .sdram$clock(chip_clock),
    .sdram$clock_enable(clock_enable),
    .sdram$select(select),
    .sdram$command(sdram_command),
    .sdram$bank(sdram_bank),
    .sdram$address(sdram_address),
    .sdram$mask(sdram_mask),
    .sdram$data(data),
`endif
    .oscillator(clk),
    .serial_in(serial_in),
    .serial_out(serial_out),
    .leds(leds)
  );
endmodule

// `clk` already has the PLL's rate.
module EHXPLLL #(
  parameter CLKI_DIV = 0, CLKFB_DIV = 0, FEEDBK_PATH = "",
  parameter CLKOP_ENABLE = "", CLKOP_DIV = 0, CLKOP_CPHASE = 0,
  parameter CLKOS_ENABLE = "", CLKOS_DIV = 0, CLKOS_CPHASE = 0
) (
  input  wire CLKI, CLKFB, RST, STDBY, PLLWAKESYNC, ENCLKOP,
  input  wire PHASESEL0, PHASESEL1, PHASEDIR, PHASESTEP, PHASELOADREG,
  output wire CLKOP, CLKOS, LOCK
);
  assign CLKOP = 1'b0;
  assign CLKOS = CLKI;
  assign LOCK = 1'b1;
endmodule

// This is right for constant inputs only.
module ODDRX1F (input wire SCLK, RST, D0, D1, output wire Q);
  assign Q = SCLK ? D0 : D1;
endmodule

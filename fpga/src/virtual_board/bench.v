// A board for Verilator: the shell's top module as it is synthesized, models of the makers' cells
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
  assign shell_drives = ~board.memory.data_pins.floats[0];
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
    .serial_out(serial_out)
  );
  // A board may have fewer than the shell lights.
  assign leds = board.shell.lit$q;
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

module rPLL #(parameter DEVICE = "", FCLKIN = "", IDIV_SEL = 0, FBDIV_SEL = 0, ODIV_SEL = 0) (
  input  wire CLKIN, CLKFB, RESET, RESET_P,
  input  wire [5:0] FBDSEL, IDSEL, ODSEL,
  input  wire [3:0] PSDA, DUTYDA, FDLY,
  output wire CLKOUT, LOCK
);
  assign CLKOUT = CLKIN;
  assign LOCK = 1'b1;
endmodule

module PLLE2_BASE #(
  parameter CLKIN1_PERIOD = 0.0, DIVCLK_DIVIDE = 0, CLKFBOUT_MULT = 0, CLKOUT0_DIVIDE = 0
) (
  input  wire CLKIN1, CLKFBIN, RST, PWRDWN,
  output wire CLKFBOUT, CLKOUT0, LOCKED
);
  assign CLKFBOUT = 1'b0;
  assign CLKOUT0 = CLKIN1;
  assign LOCKED = 1'b1;
endmodule

module BUFG (input wire I, output wire O);
  assign O = I;
endmodule

module TRELLIS_FF #(parameter CLKMUX = "CLK", CEMUX = "", REGSET = "", GSR = "") (
  input  wire CLK, LSR, DI,
  output reg  Q
);
  initial Q = REGSET == "SET";
  if (CLKMUX == "INV") always @(negedge CLK) Q <= DI;
  else always @(posedge CLK) Q <= DI;
endmodule

module BB (inout wire B, input wire T, I, output wire O);
  assign B = T ? 1'bz : I;
  assign O = B;
endmodule

// This is right for constant inputs only.
module ODDRX1F (input wire SCLK, RST, D0, D1, output wire Q);
  assign Q = SCLK ? D0 : D1;
endmodule

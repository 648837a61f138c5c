// Gives the SoC a clock, and prints what its UART sends.
module bench;
  localparam [7:0] END_OF_TRANSMISSION = 4;
  localparam MAX_CYCLES = 5_000_000;

  reg clk = 0;
  always #1 clk = !clk;
  wire valid;
  wire [7:0] data;

  soc soc (
    .sys_clk(clk),
    .serial_source_valid(valid), .serial_source_ready(1'b1), .serial_source_data(data),
    .serial_sink_valid(1'b0), .serial_sink_ready(), .serial_sink_data(8'd0)
  );

  always @(posedge clk)
    if (valid && data == END_OF_TRANSMISSION) $finish;
    else if (valid) $write("%c", data);

  initial #(2 * MAX_CYCLES) $fatal(1, "the firmware has not finished");
endmodule

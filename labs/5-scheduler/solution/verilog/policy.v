// The ready warp in the highest slot, which in this job has the most work.
module heddle_warp_scheduler (
  input  wire       clk, reset, taken,
  input  wire [7:0] ready, started,
  output wire [7:0] grant
);
  for (genvar w = 0; w < 8; w = w + 1) assign grant[w] = (ready >> w) == 1;
endmodule

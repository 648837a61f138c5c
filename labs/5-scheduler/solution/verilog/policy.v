// The ready warp in the highest slot, which in this job has the most work. One that has yielded stands
// aside, until only such warps are ready.
module heddle_warp_scheduler (
  input  wire       clk, reset, taken,
  input  wire [7:0] ready, started,
  output wire [7:0] grant
);
  reg  [7:0] aside;
  wire [7:0] eager = ready & ~aside, chosen = eager != 0 ? eager : ready;
  always @(posedge clk) aside <= reset ? 8'd0 : (eager != 0 || ready == 0 ? aside : 8'd0) | started;
  for (genvar w = 0; w < 8; w = w + 1) assign grant[w] = (chosen >> w) == 1;
endmodule

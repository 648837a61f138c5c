// A warp scheduler for Heddle, in plain Verilog: of the ready warps, it grants the one that has
// waited longest since it last issued. docs/components/replacing.md walks through it.
//
//   heddle fuzz --seeds 0..500 --config tiny --replace warp_scheduler=least_recently_issued.v

module heddle_warp_scheduler #(
  parameter WARPS = 8  // `warps` / `partitions`, as on `tiny`
) (
  input  wire             clk,
  input  wire             reset,
  input  wire [WARPS-1:0] ready,
  input  wire [WARPS-1:0] started,  // unused: a new warp keeps its slot's place in the line
  input  wire             taken,
  output wire [WARPS-1:0] grant
);

  genvar w;
  generate
    for (w = 0; w < WARPS; w = w + 1) begin : warp
      // The warps that have waited longer than this one. Of any two warps exactly one is ahead of
      // the other, so exactly one ready warp has no ready warp ahead of it.
      reg [WARPS-1:0] ahead;

      assign grant[w] = ready[w] && (ready & ahead) == 0;

      // The warp that issues goes to the back of the line.
      always @(posedge clk)
        if (reset) ahead <= ~({WARPS{1'b1}} << w);
        else if (taken) ahead <= grant[w] ? ~grant : ahead & ~grant;
    end
  endgenerate

endmodule

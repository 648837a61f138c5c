// A prefetcher for Heddle's L1. When a warp has moved from line to line by the same stride twice, it asks for
// the line that lies three more strides ahead. docs/projects.md walks through this file.

module heddle_prefetcher (
  input  wire        clk,
  input  wire        reset,
  input  wire        request_valid,
  input  wire        request_write,
  input  wire [31:0] request_address,
  input  wire [5:0]  request_origin_warp,
  input  wire [19:0] request_origin_pc,    // unused
  input  wire        miss_valid,           // unused
  input  wire [31:0] miss,                 // unused
  output reg         prefetch_valid,
  output reg  [31:0] prefetch,
  input  wire        prefetch_ready
);

  // For each warp: the last line that it loaded, and how it got there. A wrong guess costs only time, so
  // these need no reset.
  reg [24:0] last_line [0:7];
  reg [24:0] last_stride [0:7];

  wire [2:0]  warp   = request_origin_warp[2:0];  // `tiny` has eight
  wire [24:0] line   = request_address[31:7];
  wire [24:0] stride = line - last_line[warp];
  // One load of a warp is several requests, most of them for the same line.
  wire        moves  = request_valid && !request_write && stride != 0;

  always @(posedge clk) begin
    if (prefetch_ready) prefetch_valid <= 1'b0;
    if (moves) begin
      last_line[warp]   <= line;
      last_stride[warp] <= stride;
      if (stride == last_stride[warp]) begin
        prefetch_valid <= 1'b1;
        prefetch       <= {line + 25'd3 * stride, 7'd0};
      end
    end
    if (reset) prefetch_valid <= 1'b0;
  end

endmodule

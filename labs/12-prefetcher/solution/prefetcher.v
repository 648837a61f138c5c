// A stride for each load instruction, in a table that the low bits of its pc index. Once a stride has come
// twice, it asks for the line four strides ahead.
module heddle_prefetcher (
  input  wire        clk, reset, request_valid, request_write, miss_valid, prefetch_ready,
  input  wire [31:0] request_address, miss,
  input  wire [5:0]  request_origin_warp,
  input  wire [19:0] request_origin_pc,
  output reg         prefetch_valid,
  output reg  [31:0] prefetch
);
  reg  [21:0] table_of [0:15];
  wire [3:0]  entry = request_origin_pc[3:0];
  wire [13:0] last_line = table_of[entry][13:0];
  wire [7:0]  last_stride = table_of[entry][21:14];
  wire [13:0] stride = request_address[20:7] - last_line;
  wire        moves = request_valid && !request_write && stride != 0;

  always @(posedge clk) begin
    if (moves) table_of[entry] <= {stride[7:0], request_address[20:7]};
    if (moves) prefetch <= {request_address[31:7] + {{9{stride[13]}}, stride, 2'b00}, 7'd0};
    prefetch_valid <= !reset && (moves ? stride == {{6{last_stride[7]}}, last_stride} : prefetch_valid && !prefetch_ready);
  end
endmodule

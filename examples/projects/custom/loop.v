// A custom lane that takes as long as its operands need: it shifts `a` until it is zero, and adds the steps to `c`.

module heddle_custom_lane (
  input  wire        clk, reset, operands_valid, result_ready,
  input  wire [1:0]  operands_function,
  input  wire [31:0] operands_a, operands_b, operands_c,
  output wire        operands_ready, result_valid,
  output reg  [31:0] result
);
  reg        busy;
  reg [31:0] left;

  assign operands_ready = !busy;
  assign result_valid   = busy && left == 0;

  always @(posedge clk) begin
    if (operands_valid && operands_ready) {busy, left, result} <= {1'b1, operands_a, operands_c};
    else if (busy && left != 0)           {left, result} <= {left >> 1, result + 32'd1};
    if (reset || result_valid && result_ready) busy <= 1'b0;
  end
endmodule

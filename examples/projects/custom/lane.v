// A custom instruction for Heddle: the sum of the distances between the four bytes of `a` and those of `b`,
// plus `c`. Video encoders spend most of their time on it. docs/projects.md walks through this file.

module heddle_custom_lane (
  input  wire        clk,
  input  wire        reset,
  input  wire        operands_valid,
  input  wire [1:0]  operands_function,  // unused: all four instructions do the same
  input  wire [31:0] operands_a,
  input  wire [31:0] operands_b,
  input  wire [31:0] operands_c,
  output wire        operands_ready,
  output reg         result_valid,
  output reg  [31:0] result,
  input  wire        result_ready
);

  function [9:0] distance(input [7:0] x, input [7:0] y);
    distance = {2'b00, x < y ? y - x : x - y};
  endfunction

  // Both stages move together, unless the result is still waiting to be taken.
  wire moving = !result_valid || result_ready;
  assign operands_ready = moving;

  reg        distances_valid;
  reg [9:0]  lower, upper;
  reg [31:0] so_far;

  always @(posedge clk) begin
    if (moving) begin
      // Stage 1: the four distances, added in pairs.
      distances_valid <= operands_valid;
      lower  <= distance(operands_a[7:0], operands_b[7:0]) + distance(operands_a[15:8], operands_b[15:8]);
      upper  <= distance(operands_a[23:16], operands_b[23:16]) + distance(operands_a[31:24], operands_b[31:24]);
      so_far <= operands_c;

      // Stage 2: the sum.
      result_valid <= distances_valid;
      result       <= so_far + {22'd0, lower + upper};
    end
    if (reset) {distances_valid, result_valid} <= 2'b00;
  end

endmodule

// The CRC `a`, after the word `b`. It goes through eight bits a stage, which makes each stage's XORs few.
module heddle_custom_lane (
  input  wire        clk, reset, operands_valid, result_ready,
  input  wire [1:0]  operands_function,
  input  wire [31:0] operands_a, operands_b, operands_c,
  output wire        operands_ready, result_valid,
  output wire [31:0] result
);
  function [31:0] after_a_byte(input [31:0] crc);
    integer step;
    begin
      after_a_byte = crc;
      for (step = 0; step < 8; step = step + 1)
        after_a_byte = after_a_byte >> 1 ^ (after_a_byte[0] ? 32'hedb88320 : 32'd0);
    end
  endfunction

  reg [3:0]  valid;
  reg [31:0] first, second, third, fourth;
  assign {result_valid, result, operands_ready} = {valid[3], fourth, !valid[3] || result_ready};
  always @(posedge clk) begin
    if (operands_ready) begin
      valid <= {valid[2:0], operands_valid};
      {first, second} <= {after_a_byte(operands_a ^ operands_b), after_a_byte(first)};
      {third, fourth} <= {after_a_byte(second), after_a_byte(third)};
    end
    if (reset) valid <= 0;
  end
endmodule

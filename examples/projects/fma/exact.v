// An FP32 fused multiply-add for Heddle in three stages, written to be plain and not to be small. It adds
// in a fixed-point number so wide that nothing is lost: bit 0 is worth 2^-298, the least product there is.
// An FP32 fused multiply-add in three stages, done the simplest way: the product and the addend go into one
// number that is wide enough for any of them, are added exactly, and are rounded once. docs/projects.md has the rest.

module heddle_fma32 (
  input  wire        clk,
  input  wire        reset,
  input  wire        operands_valid,
  input  wire [31:0] operands_a,
  input  wire [31:0] operands_b,
  input  wire [31:0] operands_c,
  input  wire [1:0]  operands_rounding,
  input  wire        operands_flush,
  input  wire        operands_saturate,
  output wire        operands_ready,
  output wire        result_valid,
  output reg  [31:0] result,
  input  wire        result_ready
);
  localparam WIDTH = 556;
  localparam LEAST = 149;  // the bit that is worth the least subnormal number
  localparam [1:0] NEAREST = 0, DOWN = 2, UP = 3;
  localparam [30:0] INFINITY = 31'h7f800000, ONE = 31'h3f800000;

  // A finite number is `significand` times 2^(`exponent` - 150).
  function [23:0] significand(input [31:0] x, input flush);
    significand = x[30:23] != 0 ? {1'b1, x[22:0]} : flush ? 24'd0 : {1'b0, x[22:0]};
  endfunction
  function [9:0] exponent(input [31:0] x);
    exponent = x[30:23] != 0 ? {2'b00, x[30:23]} : 10'd1;
  endfunction

  // `exact`, without its `dropped` lowest bits, and rounded.
  function [24:0] rounded(input [WIDTH-1:0] exact, input [9:0] dropped, input negative, input [1:0] how);
    reg [WIDTH-1:0] kept, lost;
    begin
      {kept, lost} = {exact, {WIDTH{1'b0}}} >> dropped;
      rounded = kept[24:0] + {24'd0, how == NEAREST ? lost[WIDTH-1] && (kept[0] || lost[WIDTH-2:0] != 0)
                                                    : lost != 0 && how == (negative ? DOWN : UP)};
    end
  endfunction

  reg [2:0] valid;
  wire moving = !result_valid || result_ready;
  assign {result_valid, operands_ready} = {valid[2], moving};
  always @(posedge clk) if (reset) valid <= 0; else if (moving) valid <= {valid[1:0], operands_valid};

  // Stage 1: multiply, and put both terms in their places.
  wire [47:0] digits = significand(operands_a, operands_flush) * significand(operands_b, operands_flush);
  wire product_is_infinite = operands_a[30:0] == INFINITY || operands_b[30:0] == INFINITY;
  wire addend_is_infinite = operands_c[30:0] == INFINITY;
  wire signs_differ = operands_a[31] ^ operands_b[31] ^ operands_c[31];

  reg [WIDTH-1:0] product, addend;
  reg             subtracts, addend_sign, nan, infinite, product_wins;
  reg [3:0]       modifiers;
  always @(posedge clk) if (moving && operands_valid) begin
    product <= {{WIDTH-48{1'b0}}, digits} << exponent(operands_a) + exponent(operands_b) - 2;
    addend  <= {{WIDTH-24{1'b0}}, significand(operands_c, operands_flush)} << exponent(operands_c) + LEAST - 1;
    {subtracts, addend_sign} <= {signs_differ, operands_c[31]};
    {infinite, product_wins} <= {product_is_infinite || addend_is_infinite, product_is_infinite};
    nan <= operands_a[30:0] > INFINITY || operands_b[30:0] > INFINITY || operands_c[30:0] > INFINITY
        || product_is_infinite && (digits == 0 || addend_is_infinite && signs_differ);
    modifiers <= {operands_rounding, operands_flush, operands_saturate};
  end

  // Stage 2: add or subtract, exactly.
  wire product_leads = infinite ? product_wins : product > addend;

  reg [WIDTH-1:0] sum;
  reg             sign, sum_is_nan, sum_is_infinite, flush, saturate;
  reg [1:0]       rounding;
  always @(posedge clk) if (moving && valid[0]) begin
    sum  <= !subtracts ? product + addend : product_leads ? product - addend : addend - product;
    sign <= subtracts && !infinite && product == addend ? modifiers[3:2] == DOWN
                                                        : addend_sign ^ (subtracts && product_leads);
    {sum_is_nan, sum_is_infinite, rounding, flush, saturate} <= {nan, infinite, modifiers};
  end

  // Stage 3: keep 24 bits from the leading one, or fewer if the number is subnormal, and round.
  reg [9:0]  leading, dropped;
  reg [32:0] magnitude;
  reg [24:0] unlimited;
  integer    at;
  always @(posedge clk) if (moving && valid[1]) begin
    leading = 0;
    for (at = 0; at < WIDTH; at = at + 1) if (sum[at]) leading = at[9:0];
    dropped = leading < LEAST + 23 ? LEAST : leading - 23;
    // The leading one adds 1 to the exponent's field, and so does a carry out of the rounding.
    magnitude = {dropped - LEAST[9:0], 23'd0} + {8'd0, rounded(sum, dropped, sign, rounding)};
    if (sum_is_infinite) magnitude = {2'b00, INFINITY};
    else if (magnitude >= {2'b00, INFINITY})
      magnitude = {2'b00, rounding == NEAREST || rounding == (sign ? DOWN : UP) ? INFINITY : INFINITY - 31'd1};
    // `.ftz` asks whether the result would be subnormal if it were rounded to all of 24 bits.
    unlimited = rounded(sum, LEAST - 1, sign, rounding);
    if (flush && !sum_is_infinite && leading < LEAST + 23 && !unlimited[24]) magnitude = 0;

    if (!saturate) result <= sum_is_nan ? 32'h7fffffff : {sign, magnitude[30:0]};
    else result <= sum_is_nan || sign ? 32'd0 : {1'b0, magnitude[30:0] > ONE ? ONE : magnitude[30:0]};
  end

endmodule

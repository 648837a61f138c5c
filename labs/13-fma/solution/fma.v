// A fused multiply-add in four stages. The product stays put in a window of 76 bits and a sticky bit, and the
// addend slides right from its top.
module heddle_fma32 (
  input  wire        clk, reset, operands_valid, operands_flush, operands_saturate, result_ready,
  input  wire [31:0] operands_a, operands_b, operands_c,
  input  wire [1:0]  operands_rounding,
  output wire        operands_ready, result_valid,
  output reg  [31:0] result
);
  localparam [1:0] NEAREST = 0, DOWN = 2, UP = 3;

  reg [3:0] valid;
  wire moving = !valid[3] || result_ready;
  assign {result_valid, operands_ready} = {valid[3], moving};
  always @(posedge clk) if (reset) valid <= 0; else if (moving) valid <= {valid[2:0], operands_valid};

  // Whether it is NaN, infinite or zero; its exponent; and its significand.
  function [34:0] unpack(input [31:0] x);
    reg tiny, huge, whole;
    begin
      {tiny, huge, whole} = {x[30:23] == 0, &x[30:23], x[22:0] == 0};
      unpack = {huge && !whole, huge && whole, tiny && (whole || operands_flush), x[30:24], x[23] || tiny,
                !tiny, tiny && operands_flush ? 23'd0 : x[22:0]};
    end
  endfunction

  // Stage 1: multiply, and slide the addend.
  wire [34:0] a = unpack(operands_a), b = unpack(operands_b), c = unpack(operands_c);
  wire        differ = operands_a[31] ^ operands_b[31] ^ operands_c[31];
  wire        endless = a[33] || b[33], nothing = a[32] || b[32];
  wire [10:0] top = {3'd0, a[31:24]} + {3'd0, b[31:24]} - 11'd100;
  wire [10:0] distance = top - {3'd0, c[31:24]};
  wire        addend_leads = distance[10] || nothing;
  wire [6:0]  slide = addend_leads ? 7'd0 : distance[6:0] | {7{distance[9:7] != 0}};
  wire [75:0] falls = ~({76{1'b1}} << slide);

  reg [47:0] product;
  reg [76:0] addend;
  reg [9:0]  exponent1;
  reg        sign1, subtracts;
  reg [5:0]  flags1, flags2, flags3;
  always @(posedge clk) if (moving) begin
    product   <= a[23:0] * b[23:0];
    addend    <= {{c[23:0], 52'd0} >> slide, (c[23:0] & falls[75:52]) != 0};
    exponent1 <= addend_leads ? {2'd0, c[31:24]} : top[9:0];
    sign1     <= operands_c[31] ^ (endless && differ);
    subtracts <= differ && !endless && !c[33];
    flags1    <= {a[34] || b[34] || c[34] || endless && (nothing || c[33] && differ), endless || c[33],
                  operands_rounding, operands_flush, operands_saturate};
  end

  // Stage 2: add, or subtract both ways at once.
  wire [76:0] placed = {26'd0, product, 3'd0};
  wire [77:0] forwards = {1'b0, addend} + {1'b0, placed ^ {77{subtracts}}} + {77'd0, subtracts};
  wire [51:0] backwards = {1'b0, placed[50:0]} - {1'b0, addend[50:0]};
  wire        product_wins = subtracts && !forwards[77];

  reg [76:0] sum;
  reg [9:0]  exponent2;
  reg        sign2;
  always @(posedge clk) if (moving) begin
    sum   <= product_wins ? {26'd0, backwards[50:0]} : forwards[76:0];
    sign2 <= subtracts && addend == placed ? flags1[3:2] == DOWN : sign1 ^ product_wins;
    {exponent2, flags2} <= {exponent1, flags1};
  end

  // Stage 3: shift left until the top bit is set. A marker stops that where the exponent is the least. With
  // `.ftz` it stops a place later, since a result just below the normal range may round up into it.
  wire [127:0] marker = exponent2[9:7] != 0 ? 128'd0 : {1'b1, 127'd0} >> exponent2[6:0] << !flags2[1];
  wire [76:0]  marked = sum | marker[127:51] | {exponent2 == 0 && !flags2[1], 76'd0};
  reg  [127:0] any;
  reg  [895:0] counts;
  integer level, at;
  always @* begin
    {any, counts} = {marked, 51'd0, 896'd0};
    for (level = 0; level < 7; level = level + 1)
      for (at = 0; at < 64 >> level; at = at + 1) begin
        counts[7 * at +: 7] = any[2 * at + 1] ? counts[14 * at + 7 +: 7] : counts[14 * at +: 7] | 7'd1 << level;
        any[at] = any[2 * at + 1] || any[2 * at];
      end
  end
  wire [6:0] zeros = counts[6:0];

  reg [76:0] coarse;
  reg [1:0]  fine;
  reg [9:0]  exponent3;
  reg        sign3;
  always @(posedge clk) if (moving) begin
    coarse    <= sum << {zeros[6:2], 2'b00};
    exponent3 <= exponent2 - {3'd0, zeros};
    {fine, sign3, flags3} <= {zeros[1:0], sign2, flags2};
  end

  // Stage 4: finish the shift, and round.
  wire       nan = flags3[5], infinite = flags3[4], flush = flags3[1], saturate = flags3[0];
  wire [1:0] rounding = flags3[3:2];
  wire [27:0] normal = coarse[76:49] << fine;
  wire        sticky = normal[2:0] != 0 || coarse[48:0] != 0;
  wire        away = rounding == (sign3 ? DOWN : UP);
  wire        up = rounding == NEAREST ? normal[3] && (sticky || normal[4]) : away && (normal[3] || sticky);
  wire [9:0]  field = normal[27] ? exponent3 : 10'd0;
  wire [30:0] rounded = {field[7:0], normal[26:4]} + {30'd0, up};
  wire        carries = up && &normal[26:4];
  wire        overflows = field >= 255 || field == 254 && carries;
  wire        vanishes = flush && (!normal[27] || field == 0 && !carries);
  wire        is_one = infinite || field >= 127 || field == 126 && carries;
  always @(posedge clk) if (moving)
    if (nan || saturate && sign3) result <= saturate ? 32'd0 : 32'h7fffffff;
    else if (saturate && is_one) result <= 32'h3f800000;
    else if (infinite || overflows) result <= {sign3, infinite || rounding == NEAREST || away ? 31'h7f800000 : 31'h7f7fffff};
    else result <= {sign3, vanishes ? 31'd0 : rounded};
endmodule

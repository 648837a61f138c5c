// Compares a buffer in memory with `expected`, by the rules of Heddle's job files.
//
// An element has 1, 2, 4 or 8 bytes, and is of kind "u", "s" or "f": unsigned, signed or floating.

// How many wrong elements of a buffer are listed.
localparam SHOWN = 8;

integer compared = 0, wrong = 0;

function integer fraction_bits(input integer bytes);
  fraction_bits = bytes == 2 ? 10 : bytes == 4 ? 23 : 52;
endfunction

// A float's bits without its sign. In that order come the finite numbers, infinity, and NaNs.
function [63:0] magnitude(input integer bytes, input [63:0] bits);
  magnitude = bits & ~(~64'd0 << 8 * bytes - 1);
endfunction

function [63:0] infinity(input integer bytes);
  infinity = magnitude(bytes, ~64'd0 << fraction_bits(bytes));
endfunction

// The value of a finite float.
function real float_value(input integer bytes, input [63:0] bits);
  reg [63:0] widened;
  integer bias;
  begin
    // In a double's fields it is off only by the difference of the biases, even if it is subnormal.
    widened = magnitude(bytes, bits) << 52 - fraction_bits(bytes);
    widened[63] = bits[8*bytes-1];
    bias = infinity(bytes) >> fraction_bits(bytes) + 1;
    float_value = $bitstoreal(widened) * 2.0 ** (1023 - bias);
  end
endfunction

function signed [65:0] integer_value(input [7:0] kind, input integer bytes, input [63:0] bits);
  integer_value = kind == "s" && bits[8*bytes-1] ? {2'b00, bits} - (66'd1 << 8 * bytes) : {2'b00, bits};
endfunction

function real absolute_value(input real value);
  absolute_value = value < 0 ? -value : value;
endfunction

task compare(
  input [31:0] start, input integer count, input [7:0] kind, input integer bytes,
  input has_tolerance, input real rtol, input real atol
);
  reg [63:0] got, wanted;
  reg right;
  real distance, size;
  integer index, before_this;
  begin
    before_this = wrong;
    for (index = 0; index < count; index = index + 1) begin
      got = memory.element(start + index * bytes, bytes);
      wanted = expected[index];
      if (^{got, wanted} === 1'bx) right = 0;
      else if (got == wanted) right = 1;
      else if (kind != "f") begin
        distance = integer_value(kind, bytes, got) - integer_value(kind, bytes, wanted);
        size = integer_value(kind, bytes, wanted);
        right = has_tolerance && absolute_value(distance) <= atol + rtol * absolute_value(size);
      end else if (magnitude(bytes, got) >= infinity(bytes) || magnitude(bytes, wanted) >= infinity(bytes))
        // Any NaN equals any other.
        right = magnitude(bytes, got) > infinity(bytes) && magnitude(bytes, wanted) > infinity(bytes);
      else begin
        size = float_value(bytes, wanted);
        distance = float_value(bytes, got) - size;
        right = has_tolerance && absolute_value(distance) <= atol + rtol * absolute_value(size);
      end
      if (!right) begin
        if (wrong - before_this < SHOWN) $display("  [%0d] is 0x%0h, expected 0x%0h", index, got, wanted);
        wrong = wrong + 1;
      end
    end
    compared = compared + count;
    $display("  %0d of %0d elements wrong", wrong - before_this, count);
  end
endtask

// An empty way, or else the lowest. So a sweep that is too large for the cache passes through one way,
// and leaves the others alone.
module heddle_replacement_policy (
  input  wire [5:0] history,
  input  wire [3:0] found, candidates, empty,
  output wire [3:0] victim,
  output wire [5:0] next_history
);
  wire [3:0] best = (candidates & empty) != 0 ? candidates & empty : candidates;
  assign victim = best & -best;
  assign next_history = history;
endmodule

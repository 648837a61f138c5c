// The crossbar from four threads to the four banks of `tiny`'s shared memory.
module heddle_crossbar (
  input  wire       clk, reset,
  input  wire       request_0_valid, request_1_valid, request_2_valid, request_3_valid,
  input  wire [1:0] request_0_port, request_1_port, request_2_port, request_3_port,
  input  wire [9:0] request_0_payload, request_1_payload, request_2_payload, request_3_payload,
  input  wire [3:0] port_ready,
  output wire [3:0] granted,
  output wire       port_0_valid, port_1_valid, port_2_valid, port_3_valid,
  output wire [9:0] port_0, port_1, port_2, port_3
);
  wire [3:0]  valid = {request_3_valid, request_2_valid, request_1_valid, request_0_valid};
  wire [7:0]  banks = {request_3_port, request_2_port, request_1_port, request_0_port};
  wire [39:0] rows = {request_3_payload, request_2_payload, request_1_payload, request_0_payload};
  wire [3:0]  busy;
  wire [39:0] served;

  genvar n, t;
  generate
    for (n = 0; n < 4; n = n + 1) begin : bank
      wire [3:0] wanted;
      for (t = 0; t < 4; t = t + 1) begin : thread
        assign wanted[t] = valid[t] && banks[2 * t +: 2] == n;
      end
      wire [1:0] first = wanted[0] ? 0 : wanted[1] ? 1 : wanted[2] ? 2 : 3;
      wire [3:0] row = rows[10 * first +: 10];
      assign busy[n] = |wanted;
      assign served[10 * n +: 10] = row;
    end

    for (t = 0; t < 4; t = t + 1) begin : thread
      wire [1:0] own = banks[2 * t +: 2];
      wire differs = rows[10 * t +: 10] != served[10 * own +: 10];
      assign granted[t] = valid[t] && port_ready[own] && !differs;
    end
  endgenerate

  assign {port_3_valid, port_2_valid, port_1_valid, port_0_valid} = busy;
  assign {port_3, port_2, port_1, port_0} = served;
endmodule

// Device memory behind an AXI4 port, for INCR bursts of full-width beats. It answers in order: a read
// after LATENCY cycles, and a write after an eighth of that.
//
// Addresses past its end read as zero and ignore writes, since the GPU's caches prefetch.
module bench_memory #(
  parameter WORDS = 1,
  parameter BEAT_WORDS = 1,
  parameter LATENCY = 1,
  // What an output carries while its channel is not valid.
  parameter [0:0] IDLE = 1'bx
) (
  input clk, reset,
  output is_idle,
  input awvalid, output awready, input [5:0] awid, input [31:0] awaddr,
  input wvalid, output wready,
  input [32*BEAT_WORDS-1:0] wdata, input [4*BEAT_WORDS-1:0] wstrb, input wlast,
  output reg bvalid, input bready, output reg [5:0] bid, output reg [1:0] bresp,
  input arvalid, output arready, input [5:0] arid, input [31:0] araddr, input [7:0] arlen,
  output reg rvalid, input rready, output reg [5:0] rid,
  output reg [32*BEAT_WORDS-1:0] rdata, output reg [1:0] rresp, output reg rlast
);
  // Bursts that can wait for an answer, in each direction.
  localparam QUEUE = 64;

  reg [31:0] words [0:WORDS-1];

  task clear(input [31:0] from);
    integer word;
    for (word = from / 4; word < WORDS; word = word + 1) words[word] = 0;
  endtask

  // So many bytes from an address that is a multiple of that.
  function [63:0] element(input [31:0] address, input integer bytes);
    element = bytes == 8 ? {words[address/4+1], words[address/4]}
            : words[address/4] >> 8 * address[1:0] & ~(~64'd0 << 8 * bytes);
  endfunction

  reg [63:0] now = 0;
  always @(posedge clk) now <= now + 1;

  // Each queue's two ends count bursts.
  reg [31:0] reads_taken = 0, reads_done = 0, read_beat = 0;
  reg [5:0] read_id [0:QUEUE-1];
  reg [31:0] read_word [0:QUEUE-1];
  reg [7:0] read_length [0:QUEUE-1];
  reg [63:0] read_due [0:QUEUE-1];
  wire [5:0] newest_read = reads_taken % QUEUE, oldest_read = reads_done % QUEUE;
  wire is_last_beat = read_beat == read_length[oldest_read];
  assign arready = reads_taken - reads_done < QUEUE;

  always @(posedge clk) begin : reading
    reg [31:0] word;
    integer lane;
    if (!reset && arvalid && arready) begin
      {read_id[newest_read], read_length[newest_read]} <= {arid, arlen};
      read_word[newest_read] <= araddr / 4;
      read_due[newest_read] <= now + LATENCY;
      reads_taken <= reads_taken + 1;
    end
    if (reset || !rvalid || rready) begin
      if (reads_done != reads_taken && now >= read_due[oldest_read]) begin
        for (lane = 0; lane < BEAT_WORDS; lane = lane + 1) begin
          word = read_word[oldest_read] + read_beat * BEAT_WORDS + lane;
          rdata[32*lane +: 32] <= word < WORDS ? words[word] : 0;
        end
        {rvalid, rid, rresp} <= {1'b1, read_id[oldest_read], 2'd0};
        rlast <= is_last_beat;
        read_beat <= is_last_beat ? 0 : read_beat + 1;
        reads_done <= reads_done + is_last_beat;
      end else {rvalid, rid, rresp, rlast, rdata} <= {1'b0, {9 + 32 * BEAT_WORDS{IDLE}}};
    end
  end

  reg [31:0] writes_taken = 0, writes_done = 0, write_word;
  reg has_address = 0;
  reg [5:0] write_id [0:QUEUE-1];
  reg [63:0] write_due [0:QUEUE-1];
  wire [5:0] newest_write = writes_taken % QUEUE, oldest_write = writes_done % QUEUE;
  assign awready = !has_address && writes_taken - writes_done < QUEUE;
  assign wready = has_address;

  always @(posedge clk) begin : writing
    integer lane;
    if (!reset && awvalid && awready) begin
      write_id[newest_write] <= awid;
      write_word <= awaddr / 4;
      has_address <= 1;
    end
    if (wvalid && wready) begin
      for (lane = 0; lane < 4 * BEAT_WORDS; lane = lane + 1)
        if (wstrb[lane] && write_word + lane / 4 < WORDS)
          words[write_word+lane/4][8*(lane%4) +: 8] = wdata[8*lane +: 8];
      write_word <= write_word + BEAT_WORDS;
      if (wlast) begin
        write_due[newest_write] <= now + LATENCY / 8;
        writes_taken <= writes_taken + 1;
        has_address <= 0;
      end
    end
    if (reset || !bvalid || bready) begin
      if (writes_done != writes_taken && now >= write_due[oldest_write]) begin
        {bvalid, bid, bresp} <= {1'b1, write_id[oldest_write], 2'd0};
        writes_done <= writes_done + 1;
      end else {bvalid, bid, bresp} <= {1'b0, {8{IDLE}}};
    end
  end

  assign is_idle = !(arvalid || rvalid || awvalid || has_address || bvalid)
                && reads_done == reads_taken && writes_done == writes_taken;
endmodule

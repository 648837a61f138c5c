// A host for Heddle's GPU: it runs the job in job.vh through the AXI4-Lite port, and checks the results.
//
// It prints PASS and calls $finish, or prints FAIL and calls $stop. No output of the GPU depends
// combinationally on an input, so the host both looks and acts at the clock's falling edge.
module bench;
  // What an input carries while its channel is not valid.
  parameter [0:0] IDLE = 1'bx;
  // The cycles for which the control port may leave an access unanswered.
  localparam PATIENCE = 10000;

  reg clk = 0, reset = 1;
  always #1 clk = !clk;

  reg s_axil_awvalid = 0, s_axil_wvalid = 0, s_axil_arvalid = 0;
  reg [11:0] address;
  reg [31:0] data, max_cycles;
  wire [11:0] s_axil_awaddr = s_axil_awvalid ? address : {12{IDLE}};
  wire [11:0] s_axil_araddr = s_axil_arvalid ? address : {12{IDLE}};
  wire [31:0] s_axil_wdata = s_axil_wvalid ? data : {32{IDLE}};
  wire [3:0] s_axil_wstrb = s_axil_wvalid ? 4'hf : {4{IDLE}};
  wire s_axil_awready, s_axil_wready, s_axil_bvalid, s_axil_arready, s_axil_rvalid, irq;
  wire [1:0] s_axil_bresp, s_axil_rresp;
  wire [31:0] s_axil_rdata;

  `include "registers.vh"
  `include "job.vh"
  `include "compare.vh"

  wire awvalid, awready, wvalid, wready, wlast, bvalid, bready;
  wire arvalid, arready, rvalid, rready, rlast;
  wire [1:0] awburst, arburst, bresp, rresp;
  wire [2:0] awsize, arsize;
  wire [5:0] awid, arid, bid, rid;
  wire [7:0] awlen, arlen;
  wire [31:0] awaddr, araddr;
  wire [32*BEAT_WORDS-1:0] wdata, rdata;
  wire [4*BEAT_WORDS-1:0] wstrb;
  wire memory_is_idle;

  `GPU gpu (
    .clk(clk), .reset(reset), .irq(irq),
    .s_axil_awvalid(s_axil_awvalid), .s_axil_awready(s_axil_awready), .s_axil_awaddr(s_axil_awaddr),
    .s_axil_awprot(3'd0), .s_axil_arprot(3'd0),
    .s_axil_wvalid(s_axil_wvalid), .s_axil_wready(s_axil_wready),
    .s_axil_wdata(s_axil_wdata), .s_axil_wstrb(s_axil_wstrb),
    .s_axil_bvalid(s_axil_bvalid), .s_axil_bready(1'b1), .s_axil_bresp(s_axil_bresp),
    .s_axil_arvalid(s_axil_arvalid), .s_axil_arready(s_axil_arready), .s_axil_araddr(s_axil_araddr),
    .s_axil_rvalid(s_axil_rvalid), .s_axil_rready(1'b1),
    .s_axil_rdata(s_axil_rdata), .s_axil_rresp(s_axil_rresp),
    .m_axi_awvalid(awvalid), .m_axi_awready(awready), .m_axi_awid(awid), .m_axi_awaddr(awaddr),
    .m_axi_awlen(awlen), .m_axi_awsize(awsize), .m_axi_awburst(awburst),
    .m_axi_awlock(), .m_axi_awcache(), .m_axi_awprot(),
    .m_axi_wvalid(wvalid), .m_axi_wready(wready),
    .m_axi_wdata(wdata), .m_axi_wstrb(wstrb), .m_axi_wlast(wlast),
    .m_axi_bvalid(bvalid), .m_axi_bready(bready), .m_axi_bid(bid), .m_axi_bresp(bresp),
    .m_axi_arvalid(arvalid), .m_axi_arready(arready), .m_axi_arid(arid), .m_axi_araddr(araddr),
    .m_axi_arlen(arlen), .m_axi_arsize(arsize), .m_axi_arburst(arburst),
    .m_axi_arlock(), .m_axi_arcache(), .m_axi_arprot(),
    .m_axi_rvalid(rvalid), .m_axi_rready(rready), .m_axi_rid(rid),
    .m_axi_rdata(rdata), .m_axi_rresp(rresp), .m_axi_rlast(rlast)
  );

  bench_memory #(
    .WORDS(MEMORY_WORDS), .BEAT_WORDS(BEAT_WORDS), .LATENCY(MEMORY_LATENCY), .IDLE(IDLE)
  ) memory (
    .clk(clk), .reset(reset), .is_idle(memory_is_idle),
    .awvalid(awvalid), .awready(awready), .awid(awid), .awaddr(awaddr),
    .wvalid(wvalid), .wready(wready), .wdata(wdata), .wstrb(wstrb), .wlast(wlast),
    .bvalid(bvalid), .bready(bready), .bid(bid), .bresp(bresp),
    .arvalid(arvalid), .arready(arready), .arid(arid), .araddr(araddr), .arlen(arlen),
    .rvalid(rvalid), .rready(rready), .rid(rid), .rdata(rdata), .rresp(rresp), .rlast(rlast)
  );

  task fail(input [8*64-1:0] why);
    begin
      $display("FAIL: %0s", why);
      $stop;
    end
  endtask

  // HEDDLE_UNKNOWNS does the same for the control signals inside the GPU.
  wire [10:0] handshakes = {
    irq, s_axil_awready, s_axil_wready, s_axil_bvalid, s_axil_arready, s_axil_rvalid,
    awvalid, wvalid, bready, arvalid, rready
  };
  always @(posedge clk) if (!reset) begin
    if (^handshakes === 1'bx) fail("a valid, a ready or the interrupt is unknown");
    if (awvalid && ^{awid, awaddr, awlen, awsize, awburst} === 1'bx) fail("a write request is unknown");
    if (wvalid && ^{wstrb, wlast} === 1'bx) fail("a write's strobes are unknown");
    if (arvalid && ^{arid, araddr, arlen, arsize, arburst} === 1'bx) fail("a read request is unknown");
    if (s_axil_rvalid && ^s_axil_rdata === 1'bx) fail("a register reads as unknown");
    if (s_axil_rvalid && s_axil_rresp !== 0) fail("the control port refused a read");
    if (s_axil_bvalid && s_axil_bresp !== 0) fail("the control port refused a write");
  end

  // Holds each valid until its ready, and waits for the answer. A read's is left in `data`.
  task access(input writes, input [31:0] register);
    reg [2:0] held;
    integer waited;
    begin
      address = register[11:0];
      {s_axil_awvalid, s_axil_wvalid, s_axil_arvalid} = {writes, writes, !writes};
      for (waited = 0; !(writes ? s_axil_bvalid : s_axil_rvalid); waited = waited + 1) begin
        if (waited == PATIENCE) fail("the control port does not answer");
        held = {s_axil_awvalid, s_axil_wvalid, s_axil_arvalid}
             & ~{s_axil_awready, s_axil_wready, s_axil_arready};
        @(negedge clk) {s_axil_awvalid, s_axil_wvalid, s_axil_arvalid} = held;
      end
      if (!writes) data = s_axil_rdata;
      @(negedge clk);
    end
  endtask

  task write_register(input [31:0] register, input [31:0] value);
    begin
      data = value;
      access(1, register);
    end
  endtask

  task read_register(input [31:0] register, output [31:0] value);
    begin
      access(0, register);
      value = data;
    end
  endtask

  task finish_launch;
    reg [31:0] cycles, status, kind, instructions;
    begin
      for (cycles = 0; !irq; cycles = cycles + 1) begin
        if (cycles == max_cycles) fail("the launch reached the cycle limit; see +max_cycles");
        @(negedge clk);
      end
      read_register(REGISTER_STATUS, status);
      if ((status & STATUS_FAULTED) != 0) begin
        read_register(REGISTER_FAULT_KIND, kind);
        fail(fault_name(kind));
      end
      read_register(COUNTER_CYCLES, cycles);
      read_register(COUNTER_WARP_INSTRUCTIONS, instructions);
      $display("  %0d cycles, %0d warp instructions", cycles, instructions);
      write_register(REGISTER_ACKNOWLEDGE, 1);
      // A prefetch may still be under way.
      for (cycles = 0; !memory_is_idle; cycles = cycles + 1) begin
        if (cycles == PATIENCE + MEMORY_LATENCY) fail("the memory port stays busy after the launch");
        @(negedge clk);
      end
    end
  endtask

  reg [31:0] identity;
  initial begin
    if (!$value$plusargs("max_cycles=%d", max_cycles)) max_cycles = DEFAULT_MAX_CYCLES;
`ifndef VERILATOR
    if ($test$plusargs("wave")) begin
      $dumpfile("build/bench.vcd");
      $dumpvars(0, bench);
    end
`endif
    @(posedge clk);
    @(negedge clk) reset = 0;
    @(negedge clk) read_register(REGISTER_IDENTITY, identity);
    if (identity !== IDENTITY) fail("the GPU has another register map");
    run_job;
    if (wrong != 0) fail("wrong results");
    else $display("PASS: %0d elements as expected", compared);
    $finish;
  end
endmodule

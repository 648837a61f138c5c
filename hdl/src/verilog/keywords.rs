//! Words that Verilog tools do not accept as names.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

const SYSTEM_VERILOG: &str = "
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic
    before begin bind bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle
    checker class clocking cmos config const constraint context continue cover covergroup
    coverpoint cross deassign default defparam design disable dist do edge else end endcase
    endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface
    endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable
    endtask enum event eventually expect export extends extern final first_match for force foreach
    forever fork forkjoin function generate genvar global highz0 highz1 if iff ifnone ignore_bins
    illegal_bins implements implies import incdir include initial inout input inside instance int
    integer interconnect interface intersect join join_any join_none large let liblist library
    local localparam logic longint macromodule matches medium modport module nand negedge nettype
    new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed
    parameter pmos posedge primitive priority program property protected pull0 pull1 pulldown
    pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real
    realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1
    s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint shortreal
    showcancelled signed small soft solve specify specparam static string strong strong0 strong1
    struct super supply0 supply1 sync_accept_on sync_reject_on table tagged task this throughout
    time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type
    typedef union unique unique0 unsigned until until_with untyped use uwire var vectored virtual
    void wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor
    mailbox process semaphore std randomize wone wreal";

/// Verilator turns names into C++, and warns of these.
const CPP_AND_SYSTEMC: &str = "
    abort alignas alignof and_eq asm atomic_cancel atomic_commit atomic_noexcept auto bit_vector
    bitand bitor bool catch cdecl char char8_t char16_t char32_t co_await co_return co_yield compl
    complex concept const_cast const_iterator const_reference consteval constexpr constinit
    decltype delete deque double dynamic_cast explicit false far float friend goto huge inline
    interrupt iterator list long map multimap multiset mutable namespace near noexcept not_eq
    nullptr operator or_eq override pascal priority_queue private public queue reference reflexpr
    register reinterpret_cast requires sc_clock sc_in sc_inout sc_out sc_signal sensitive
    sensitive_neg sensitive_pos set short sizeof stack static_assert static_cast switch
    synchronized template thread_local throw transaction_safe transaction_safe_dynamic true try
    type_info typeid typename uint8_t uint16_t uint32_t uint64_t using vector volatile wchar_t
    xor_eq";

static RESERVED: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    SYSTEM_VERILOG.split_whitespace().chain(CPP_AND_SYSTEMC.split_whitespace()).collect()
});

/// What a port called `name` is called in Verilog: the same, with `_` after a reserved word.
pub fn verilog_name(name: &str) -> String {
    // A name that is a reserved word and underscores gets one more too, so no two names merge.
    let suffix = if RESERVED.contains(name.trim_end_matches('_')) { "_" } else { "" };
    format!("{name}{suffix}")
}

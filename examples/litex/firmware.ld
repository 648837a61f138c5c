/* Everything goes in the ROM at address 0, the CPU's first instruction first. */
SECTIONS {
    .text 0 : { *(.start) *(.text*) *(.rodata*) *(.srodata*) }
    .data : { *(.data*) *(.sdata*) *(.bss*) *(.sbss*) }
    ASSERT(SIZEOF(.data) == 0, "the firmware has no start-up code for global variables")
}

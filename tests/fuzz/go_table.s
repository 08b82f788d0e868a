# The least that is a Go 1.20 program to schedscope. A real one is too large for a fuzzer to find its table.

	.macro function name, index, flags
	.long \index * 16, \name - names, 0, 0, sizes - values, files - values, lines - values, 3, 0, 1
	.byte 0, \flags, 0, 4
	.long 0, 0, inlined - values, -1, -1, -1, 0
	.endm

	.macro slice start, length
	.quad \start, \length, \length
	.endm

	.text
	.globl _start
_start:	.fill 64, 1, 0x90
end_of_text:

	.section .gopclntab, "a"
header:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 4
names:	.asciz ""
first:	.asciz "main.f[int].g"
second:	.asciz "runtime.systemstack"
third:	.asciz "runtime.cgocallback"
fourth:	.asciz "runtime.morestack"
units:	.long 0
paths:	.asciz "/main.go"
values:	.byte 0
sizes:	.byte 2, 4, 32, 12, 0
files:	.byte 2, 16, 0
lines:	.byte 20, 8, 2, 8, 0
inlined: .byte 0, 8, 2, 8, 0
index:	.long 0, 1f - index, 16, 2f - index, 32, 3f - index, 48, 4f - index, 64
1:	function first, 0, 0
2:	function second, 1, 2
3:	function third, 2, 2
4:	function fourth, 3, 2
lists:	.long 0, first - names, 1, 1

	.section .noptrdata, "aw"
	.quad header
	slice names, units-names
	slice units, 1
	slice paths, values-paths
	slice values, index-values
	slice index, lists-index
	slice index, 5
	.quad 0, _start, end_of_text, _start
	.fill 17, 8, 0
	.quad lists

/* Goes before each source of the library: see Libraries.cmake. */
__asm__(".globl gti_hiding");

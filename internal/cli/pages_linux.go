package cli

import (
	"debug/elf"
	"os"
	"syscall"
)

// releaseStartupPages unmaps the program's own code and constants. The kernel maps again what is used from now on.
// The start of a process touches much that never runs again, above all the cloud clients that SOPS links.
func releaseStartupPages() {
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer program.Close()
	// Any other kind of program is loaded at addresses that its file does not give.
	if program.Type != elf.ET_EXEC {
		return
	}

	pageBytes := uint64(os.Getpagesize()) //nolint:gosec // It is positive.
	for _, segment := range program.Progs {
		// A page that can be written would lose its content.
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_W != 0 {
			continue
		}
		wholePages := segment.Filesz / pageBytes * pageBytes
		// If the call fails, the pages only stay as they are.
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, uintptr(segment.Vaddr), uintptr(wholePages), syscall.MADV_DONTNEED)
	}
}

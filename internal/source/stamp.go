package source

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// stamp is what git looks at to tell, without reading a file, that it is as the index has it.
type stamp struct {
	size              int64
	modified, changed int64
}

func stampOnDisk(info fs.FileInfo) stamp {
	stat, isKnown := info.Sys().(*syscall.Stat_t)
	if !isKnown {
		return stamp{size: -1}
	}
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano(), changed: changeTime(stat)}
}

// provesSame is false of a file that was written as late as the index, since it may have changed again within the clock's tick.
func (s stamp) provesSame(file *index.Entry, indexWritten time.Time) bool {
	indexed := stamp{size: int64(file.Size), modified: file.ModifiedAt.UnixNano(), changed: file.CreatedAt.UnixNano()}
	return s == indexed && max(s.modified, s.changed) < indexWritten.UnixNano()
}

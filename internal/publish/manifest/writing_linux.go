package manifest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openForWriting says whether any process has the file open for writing, which
// is when the kernel refuses a read lease. Only the file's owner may ask, and
// network file systems give the same answer for other reasons; there it says no.
func openForWriting(f *os.File) bool {
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // Closing the file ends the lease too.
	}
	return errors.Is(err, unix.EAGAIN)
}

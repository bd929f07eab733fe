//go:build !linux

package manifest

import "os"

// openForWriting says no, since only Linux can tell.
func openForWriting(*os.File) bool { return false }

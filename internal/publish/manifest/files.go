package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

var errBeingWritten = errors.New("another program is writing it")

// file is the last good reading of one file, and the result of the latest.
type file struct {
	content   []byte
	documents []*document

	// info is of the last reading, good or not.
	info fs.FileInfo
	err  error
	// retry says that the error may end without any change to info.
	retry bool
	// shrunk is when the file became smaller than content, or went missing; else zero.
	shrunk time.Time
}

func (f listedFile) rereadable() bool { return f.info != nil && f.info.Mode().IsRegular() }

func unchanged(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

func (f listedFile) read() ([]byte, error) {
	tooLarge := fmt.Errorf("it is larger than %d MiB, which is the limit; split it", MaxFileSize>>20)
	in := os.Stdin
	if f.path != stdin {
		if f.info.Size() > MaxFileSize {
			return nil, tooLarge
		}
		var err error
		if in, err = os.Open(f.path); err != nil {
			return nil, err
		}
		defer in.Close()
		if f.rereadable() && openForWriting(in) {
			return nil, errBeingWritten
		}
	}
	content, err := io.ReadAll(io.LimitReader(in, MaxFileSize+1))
	if len(content) > MaxFileSize {
		return nil, tooLarge
	}
	if now, statErr := in.Stat(); f.rereadable() && statErr == nil && !unchanged(f.info, now) {
		return nil, errBeingWritten
	}
	return content, err
}

// cutShort says whether content is the earlier text, broken off within a line.
func cutShort(content, earlier []byte) bool {
	rest, isPrefix := bytes.CutPrefix(earlier, content)
	return isPrefix && len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) && len(bytes.TrimSpace(rest)) > 0 && rest[0] != '\n' && rest[0] != '\r'
}

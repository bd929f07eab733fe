package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// entry is one member of a tar file: a directory if its name ends in a slash, a link if it has a target.
type entry struct {
	name    string
	mode    int64
	content []byte
	target  string
}

// tarOf gives the same bytes for the same entries, so that builds can be compared.
func tarOf(entries []entry) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: time.Unix(0, 0)}
		if e.target != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.target
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// writeArchives writes one archive for each binary into out, and checksums.txt in the format of sha256sum.
func writeArchives(repository, out, version string, binaries []binary) error {
	var checksums bytes.Buffer
	for _, b := range binaries {
		archive, err := archiveOf(repository, b)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("signpost_%s_%s_%s.tar.gz", version, b.os, b.arch)
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println("wrote", filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), checksums.Bytes(), 0o644)
}

func archiveOf(repository string, b binary) ([]byte, error) {
	program, err := os.ReadFile(b.path)
	if err != nil {
		return nil, err
	}
	licence, err := os.ReadFile(filepath.Join(repository, "LICENSE"))
	if err != nil {
		return nil, err
	}
	plain, err := tarOf([]entry{
		{name: "signpost", mode: 0o755, content: program},
		{name: "kubectl-signpost", mode: 0o755, target: "signpost"},
		{name: "LICENSE", mode: 0o644, content: licence},
	})
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(plain); err != nil {
		return nil, err
	}
	err = w.Close()
	return out.Bytes(), err
}

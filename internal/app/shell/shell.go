// Package shell quotes the words of commands that are printed for a person to run.
package shell

import (
	"regexp"
	"strings"
)

var (
	safe   = regexp.MustCompile(`^[\w=./:,@+-]+$`)
	escape = strings.NewReplacer("'", `'\''`, "\n", " ", "\r", " ")
)

// Quote makes text one word on one line. A line break becomes a space, since the command may be printed inside a comment.
func Quote(text string) string {
	if safe.MatchString(text) {
		return text
	}
	return "'" + escape.Replace(text) + "'"
}

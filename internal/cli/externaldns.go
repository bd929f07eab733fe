package cli

import "github.com/spf13/cobra"

func externalDNSCommand() *cobra.Command { return &cobra.Command{Use: "external-dns"} }

func invokedAsExternalDNS([]string) bool { return false }

package cli

import "github.com/spf13/cobra"

func followCommand() *cobra.Command { return &cobra.Command{Use: "follow"} }

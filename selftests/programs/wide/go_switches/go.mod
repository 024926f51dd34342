// SPDX-License-Identifier: GPL-2.0-only

module switches

go 1.21

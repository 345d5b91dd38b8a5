#!/usr/bin/env bash
# Each public header stands alone in C and in C++, where its functions keep their C names.
# Usage: check_headers.sh INCLUDE_FOLDER
set -euo pipefail
flags=(-I "$1" -Wall -Wextra -Wpedantic -Werror)
object=$(mktemp)
trap 'rm -f "$object"' EXIT

for header in "$1"/frit/*.h; do
    line="#include <frit/$(basename "$header")>"
    for compiler in "gcc -x c -std=c99" "g++ -x c++ -std=c++11" "clang++ -x c++ -std=c++20"; do
        $compiler "${flags[@]}" -fsyntax-only - <<<"$line"
    done
done

functions=$(grep -hoP '^FRIT_API .*?\Kfrit_\w+(?=\()' "$1"/frit/*.h | sort)
{
    (cd "$1" && printf '#include <%s>\n' frit/*.h)
    for function in $functions; do echo "auto address_of_$function = $function;"; done
} | g++ -x c++ "${flags[@]}" -c - -o "$object"
diff <(echo "$functions") <(nm --undefined-only --format=just-symbols "$object" | sort)

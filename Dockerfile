FROM debian:12-slim

RUN apt-get update && apt-get install --yes --no-install-recommends \
      python3-venv ca-certificates bubblewrap llvm-14-tools valgrind git ninja-build clang ccache lld \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
# LLVM 24 needs CMake 3.31, and Debian 12 has 3.25.
RUN python3 -m venv /opt/wrongcode \
    && /opt/wrongcode/bin/pip install --no-cache-dir /src 'cmake==3.31.*' && rm -rf /src

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home wrongcode \
    && install -d -o wrongcode /data/home /data/toolchains /data/shared
USER wrongcode
ENV PATH=/opt/wrongcode/bin:$PATH \
    WRONGCODE_HOME=/data/home WRONGCODE_TOOLCHAINS=/data/toolchains WRONGCODE_SHARED=/data/shared
CMD ["wrongcode", "help"]

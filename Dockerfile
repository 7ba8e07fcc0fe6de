FROM python:3.12-slim

RUN --mount=target=/source pip install --no-cache-dir /source

# The cache folder exists beforehand so that a volume mounted there belongs to this user.
RUN useradd --create-home --uid 10001 tickwise \
    && install -d -o tickwise -g tickwise /home/tickwise/.cache
USER 10001
WORKDIR /home/tickwise

ENTRYPOINT ["tickwise"]
CMD ["run"]

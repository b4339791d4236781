FROM python:3.14-slim

WORKDIR /src
COPY . .
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libhdf5-dev pkg-config \
    && pip install --no-cache-dir -c requirements.txt . \
    && useradd --uid 10001 --create-home polyrdm \
    && install -d -o polyrdm /data

USER 10001
WORKDIR /data
ENV POLYRDM_DATA_DIR=/data
EXPOSE 8000
ENTRYPOINT ["polyrdm"]
CMD ["serve", "--host", "0.0.0.0"]
